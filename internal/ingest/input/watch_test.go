package input

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/judge"
)

func TestWatchEvents(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{`{"type":"ADDED","object":{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"}}}`, `{"kind":"Service","name":"a","verdict":{"status":"True","reason":"Exists"}}`},
		{"type: DELETED\nobject: {apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: b}}", `{"group":"apps","kind":"Deployment","namespace":"b","name":"a","deleted":true}`},
		{"type: DELETED\nobject: {apiVersion: v1, kind: Node, metadata: {name: a}}", `{"name":"a","deleted":true} {"kind":"Node","name":"a","deleted":true}`},
		{"type: DELETED\nobject: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}}", `{"namespace":"default","slice":"a","deleted":true}`},
		{"type: DELETED\nobject: {apiVersion: v1, kind: Secret, metadata: {name: a}}", ""},
		{"type: BOOKMARK\nobject: {apiVersion: v1, kind: Pod, metadata: {resourceVersion: '12'}}", ""},
		{"type: ERROR\nobject: {apiVersion: v1, kind: Status, message: too old}", "the watch failed, so changes may be missing from here on: too old"},
		{"type: MODIFIED\nobject: {type: tick}", "object: must be a Kubernetes object in a watch event"},
		{"type: ADDED", "object: must be a Kubernetes object in a watch event"},
	} {
		var got []string
		for _, item := range readAll(t, newReader(), c.text) {
			if item.Err != nil {
				got = append(got, item.Err.Error())
			} else {
				got = append(got, string(must(json.Marshal(item.Entry.Payload))))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestARuleSeesYAMLAsJSON(t *testing.T) {
	rules := must(judge.ReadRules("rules", strings.NewReader(`
- apiVersion: example.com/v1
  current: status.load > 0.25 && status.value == 3 && spec.source.pinned && status.version == "1.30" && status.up == "True"`)))
	items := readAll(t, NewReader(Options{Cluster: "lab", Rules: rules}), `
apiVersion: example.com/v1
kind: Till
metadata: {name: 12}
spec: {source: {pinned: true}}
status: {load: 0.5, value: 3, version: 1.30, up: True}`)
	if got := items[0].Entry.Payload.(*events.Object).Verdict; got.Status != events.True {
		t.Errorf("got %v", got)
	}
}
