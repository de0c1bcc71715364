package rollout

import (
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func TestQuorumIsExact(t *testing.T) {
	for _, c := range []struct {
		text           string
		clusters, want int
	}{{"98%", 50, 49}, {"98%", 49, 49}, {"7%", 100, 7}, {"0.1%", 3, 1}, {"100%", 8, 8}, {"12", 3, 12}} {
		if q, err := ParseQuorum(c.text); err != nil || q.of(c.clusters) != c.want {
			t.Errorf("%s of %d: got %d (%v), want %d", c.text, c.clusters, q.of(c.clusters), err, c.want)
		}
	}
}

func TestGateForgetsWhatEnds(t *testing.T) {
	goals, err := ParseGoals([]string{"object=node/n1"}, "")
	if err != nil {
		t.Fatal(err)
	}
	head, object := events.Header{Type: events.TypeHealth, Cluster: "a"}, events.Header{Type: events.TypeObject, Cluster: "a"}
	up, node := &events.HealthEvent{Header: head}, &events.ObjectEvent{Header: object, Kind: "Node", Name: "n1", Status: events.True}
	unknown := func(reason string) events.Event {
		return &events.HealthEvent{Header: head, Conditions: []events.Condition{{Type: events.ConditionReady, Status: events.Unknown, Reason: reason}}}
	}
	for name, batch := range map[string]events.Batch{
		"silence":  {Events: []events.Event{unknown(events.ReasonSilent)}},
		"no probe": {Events: []events.Event{unknown(events.ReasonNeverUpdated)}},
		"deletion": {Events: []events.Event{&events.ObjectEvent{Header: object, Kind: "Node", Name: "n1", Deleted: true}}},
		"removal":  {Events: []events.Event{&events.HealthEvent{Header: head, Deleted: true}, up}},
		"reset":    {Events: []events.Event{up}, Reset: true},
	} {
		gate := Gate{Goals: goals}
		gate.Take("main", events.Batch{Events: []events.Event{node, up}, Reset: true})
		before := gate.Tally()
		if gate.Take("main", batch); !before.Passed || gate.Tally().Passed {
			t.Errorf("%s: %+v became %+v", name, before, gate.Tally())
		}
	}
}
