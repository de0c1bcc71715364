package kube

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func TestConvert(t *testing.T) {
	const ready = `"conditions":[{"type":"Ready","status":"True"}]`
	app := func(status string) string { return `{"metadata":{"name":"a"},"status":{` + status + `,` + ready + `}}` }
	revised := func(revision string) string {
		return `{"group":"example.com","kind":"App","name":"a","revision":"` + revision + `",` + ready + `}`
	}
	custom := Type{"example.com/v1", "App"}
	for name, c := range map[string]struct {
		Type
		object, want string
	}{
		"secret":            {Type{"v1", "Secret"}, `{"metadata":{"name":"a"},"data":{"token":"c2VjcmV0"}}`, ""},
		"status is text":    {Type{"v1", "Status"}, `{"status":"Failure"}`, ""},
		"role":              {Type{"rbac.authorization.k8s.io/v1", "Role"}, `{"metadata":{"name":"a"}}`, ""},
		"no conditions yet": {custom, `{"metadata":{"name":"a"},"status":{"conditions":[]}}`, `{"group":"example.com","kind":"App","name":"a"}`},
		"odd types": {
			custom, `{"metadata":{"name":"a","generation":"3"},"status":{"observedGeneration":"2","conditions":{"B":{"status":true},"A":"False"}}}`,
			`{"group":"example.com","kind":"App","name":"a","generation":3,"conditions":[{"type":"A","status":"False","observedGeneration":2},{"type":"B","status":"True","observedGeneration":2}]}`,
		},
		"applied revision":      {custom, app(`"lastAppliedRevision":"main@1"`), revised("main@1")},
		"artifact":              {custom, app(`"artifact":{"revision":"v2"}`), revised("v2")},
		"deployed chart":        {custom, app(`"history":[{"status":"failed","chartVersion":"2"},{"status":"deployed","chartVersion":"1"}]`), revised("1")},
		"fields used otherwise": {custom, app(`"observedGeneration":"7f9c","history":3,"sync":{"revision":"abc"}`), revised("abc")},
		"deployment": {
			Type{"apps/v1", "Deployment"},
			`{"metadata":{"name":"a","namespace":"b","generation":4,"annotations":{"deployment.kubernetes.io/revision":"2"}},
			  "status":{"observedGeneration":3,"conditions":[{"type":"Available","status":"True"}]}}`,
			`{"group":"apps","kind":"Deployment","namespace":"b","name":"a","generation":4,"attemptedRevision":"2","conditions":[{"type":"Available","status":"True","observedGeneration":3}]}`,
		},
		"stamped conditions inherit nothing": {
			custom,
			`{"metadata":{"name":"a"},"status":{"observedGeneration":3,"conditions":[{"type":"A","observedGeneration":4},{"type":"B"}]}}`,
			`{"group":"example.com","kind":"App","name":"a","conditions":[{"type":"A","observedGeneration":4},{"type":"B"}]}`,
		},
		"node": {
			Type{"v1", "Node"},
			`{"metadata":{"name":"n"},"status":{"allocatable":{"cpu":2},"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2026-01-01T00:00:00Z"}]}}`,
			`{"name":"n","ready":true,"allocatable":{"cpu":"2"}} {"kind":"Node","name":"n",` + ready + `}`,
		},
		"karmada cluster": {
			Type{"cluster.karmada.io/v1alpha1", "Cluster"},
			`{"metadata":{"name":"a","labels":{"k":"v"}},"spec":{"zone":"z","proxyHeader":{"Authorization":"secret"}},"status":{` + ready + `}}`,
			`{"cluster":"a","labels":{"k":"v"},"spec":{"zone":"z"}}`,
		},
		"another project's cluster": {
			Type{"cluster.x-k8s.io/v1beta2", "Cluster"}, app(`"phase":"Up"`),
			`{"group":"cluster.x-k8s.io","kind":"Cluster","name":"a",` + ready + `}`,
		},
		"slice": {
			Type{"discovery.k8s.io/v1", "EndpointSlice"},
			`{"metadata":{"name":"s","labels":{"kubernetes.io/service-name":"till"}},"addressType":"IPv4","endpoints":null,"ports":[{"name":"web","port":null}]}`,
			`{"namespace":"default","slice":"s","service":"till","addressType":"IPv4","ports":[{"name":"web"}]}`,
		},
		"legacy endpoints": {
			Type{"v1", "Endpoints"},
			`{"metadata":{"name":"till","namespace":"shop"},"subsets":[{"addresses":[{"ip":"198.51.100.1"}],"ports":[{"port":80}]},
			  {"notReadyAddresses":[{"ip":"198.51.100.2"}],"ports":[{"port":80},{"port":81}]}]}`,
			`{"namespace":"shop","slice":"till","service":"till","ports":[{"port":80},{"port":81}],"endpoints":[` +
				`{"addresses":["198.51.100.1"],"conditions":{"ready":true}},{"addresses":["198.51.100.2"],"conditions":{"ready":false}}]}`,
		},
		"leader lock": {Type{"v1", "Endpoints"}, `{"metadata":{"name":"example.com-lock"}}`, `{"namespace":"default","slice":"example.com-lock"}`},
	} {
		payloads, err := Convert(c.Type, []byte(c.object), nil)
		var got []string
		for _, p := range payloads {
			if object, ok := p.(*events.Object); ok {
				if !object.Verdict.Status.Valid() {
					t.Errorf("%s: the verdict is %v", name, object.Verdict)
				}
				object.Verdict = nil // the judge has its own tests
			}
			text, _ := json.Marshal(p)
			got = append(got, string(text))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, c.want)
		}
	}
}

func TestConvertNamesTheField(t *testing.T) {
	for text, field := range map[string]string{
		`{"metadata":{"name":["one"]}}`:                     "metadata.name",
		`{"metadata":{"labels":{"a\u001b":1}}}`:             `metadata.labels."a\x1b"`,
		`{"endpoints":[{},{"conditions":{"ready":"yes"}}]}`: "endpoints[1].conditions.ready",
		`[]`: "object",
	} {
		_, err := Convert(Type{"discovery.k8s.io/v1", "EndpointSlice"}, []byte(text), nil)
		if err == nil || err.Error() != field+": is not of the type that Kubernetes gives it" {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestAnOutsizeStatusStillGivesAValidEntry(t *testing.T) {
	long := strings.Repeat(`€\n`, 2000)
	condition := `{"type":"` + long + `","status":"` + long + `","reason":"` + long + `","message":"` + long + `"},`
	object, err := Object(Type{"example.com/v1", "App"}, []byte(`{"metadata":{"name":"a"},"status":{"lastAppliedRevision":"`+long+
		`","lastAttemptedRevision":"2`+long+`","conditions":[`+strings.Repeat(condition, 300)+`{"type":"Ready","status":"False"}]}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := events.Msgpack.EncodePayload(object); err != nil || object.Verdict.Status != events.False {
		t.Errorf("the verdict is %s, and the entry's error %v", object.Verdict.Status, err)
	}
}
