package agent

import "testing"

func TestAPodsRequestsAreCountedAsTheSchedulerDoes(t *testing.T) {
	container := func(cpu, policy string) string {
		return `{"restartPolicy": "` + policy + `", "resources": {"requests": {"cpu": "` + cpu + `"}}}`
	}
	two := `"containers": [` + container("100m", "") + `,` + container("200m", "") + `]`
	for spec, want := range map[string]string{
		two: "300m",
		two + `, "initContainers": [` + container("1", "") + `]`:                                    "1",
		two + `, "initContainers": [` + container("50m", "Always") + `]`:                            "350m",
		two + `, "initContainers": [` + container("50m", "Always") + `,` + container("1", "") + `]`: "1050m",
		two + `, "resources": {"requests": {"cpu": "2"}}, "overhead": {"cpu": "10m"}`:               "2010m",
	} {
		pod, err := readLoad([]byte(`{"spec": {"nodeName": "n1", ` + spec + `}}`))
		must(t, err)
		if cpu, pods := pod.requests["cpu"], pod.requests["pods"]; cpu.String() != want || pods.Value() != 1 {
			t.Errorf("%s: cpu is %s, want %s", spec, &cpu, want)
		}
	}
}

func TestAPodThatIsResizedInPlaceHoldsTheLargerSize(t *testing.T) {
	for _, c := range []struct{ asked, given, condition, want string }{
		{"1", "2", "", "2"},
		{"3", "2", "Deferred", "3"},
		{"64", "2", "Infeasible", "2"},
	} {
		pod, err := readLoad([]byte(`{"spec": {"nodeName": "n1", "containers": [{"name": "app", "resources": {"requests": {"cpu": "` + c.asked + `"}}}]},
			"status": {"conditions": [{"type": "PodResizePending", "reason": "` + c.condition + `"}],
			"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "` + c.given + `"}}}]}}`))
		must(t, err)
		if cpu := pod.requests["cpu"]; cpu.String() != c.want {
			t.Errorf("%+v: got %s", c, &cpu)
		}
	}
}
