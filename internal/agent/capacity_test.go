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
		pod, err := readPod([]byte(`{"spec": {` + spec + `}}`))
		must(t, err)
		if cpu, pods := pod.load.requests["cpu"], pod.load.requests["pods"]; cpu.String() != want || pods.Value() != 1 {
			t.Errorf("%s: cpu is %s, want %s", spec, &cpu, want)
		}
	}
}
