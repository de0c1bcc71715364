package summary_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/summary"
	"github.com/fleetstream/fleetstream/processors/testdata/vectors"
)

func Example() {
	site := summary.Object{Conditions: []events.Condition{
		{Type: "Ready", Status: events.True, Reason: "Applied"},
		{Type: "Degraded", Status: events.False, Reason: "AllReplicasUp"},
		{Type: "Backup", Status: events.Unknown, Reason: "NoReport"},
	}}
	opts := summary.Options{NegativePolarity: []string{"Degraded"}}
	healthy, _ := summary.Summarize(site, summary.Target{Type: "Healthy"}, opts)
	fmt.Println(healthy.Status, healthy.Reason)

	opts.UnknownAboveHealthy = true
	healthy, _ = summary.Summarize(site, summary.Target{Type: "Healthy"}, opts)
	fmt.Println(healthy.Status, healthy.Reason)
	// Output:
	// True Applied
	// Unknown NoReport
}

func ExampleAggregate() {
	fleet := []summary.Object{
		{Kind: "Cluster", Name: "a", Conditions: []events.Condition{{Type: "Ready", Status: events.True, Reason: "Up"}}},
		{Kind: "Cluster", Name: "b", Conditions: []events.Condition{{Type: "Ready", Status: events.False, Reason: "Down"}}},
	}
	ready, _ := summary.Aggregate(fleet, summary.Target{Type: "Ready"}, summary.Options{StepCounter: true, SourceRef: true})
	fmt.Printf("%s, %s, %s\n", ready.Status, ready.Reason, ready.Message)
	// Output: False, Down @ Cluster/b, 1 of 2 completed
}

type vector struct {
	Kind, ObjectName string
	Conditions       []events.Condition
	Objects          []summary.Object
	Source           summary.Object
	Target           string
	Generation       int64
	Options          struct {
		summary.Options
		StepCounterIf *bool
		Fallback      *struct {
			Value           bool
			Reason, Message string
		}
	}
	Want, WantCorrected *events.Condition
}

func (v vector) target() summary.Target {
	return summary.Target{Type: v.Target, Generation: v.Generation}
}

// options needs no field for Flux's WithStepCounterIf: that is assigning to StepCounter.
func (v vector) options() summary.Options {
	opts := v.Options.Options
	if v.Options.StepCounterIf != nil {
		opts.StepCounter = *v.Options.StepCounterIf
	}
	return opts
}

func expect(t *testing.T, want *events.Condition) func(events.Condition, bool) {
	return func(c events.Condition, ok bool) {
		t.Helper()
		var got *events.Condition
		if ok {
			c.Message = string([]rune(c.Message)) // as JSON records a character that was cut in two
			got = &c
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}

func TestSummaryVectors(t *testing.T) {
	vectors.Run(t, "summary.jsonl", func(t *testing.T, v vector) {
		expect(t, v.Want)(summary.Summarize(summary.Object{Kind: v.Kind, Name: v.ObjectName, Conditions: v.Conditions}, v.target(), v.options()))
	})
}

func TestAggregateVectors(t *testing.T) {
	vectors.Run(t, "aggregate.jsonl", func(t *testing.T, v vector) {
		expect(t, v.WantCorrected)(summary.Aggregate(v.Objects, v.target(), v.options()))
	})
}

func TestMirrorVectors(t *testing.T) {
	vectors.Run(t, "mirror.jsonl", func(t *testing.T, v vector) {
		var fallback *events.Condition
		if f := v.Options.Fallback; f != nil {
			fallback = &events.Condition{Status: events.ParseStatus(fmt.Sprint(f.Value)), Reason: f.Reason, Message: f.Message}
		}
		expect(t, v.Want)(summary.Mirror(v.Source, v.target(), fallback))
	})
}

func TestRaisedUnknownAndStableTies(t *testing.T) {
	opts := summary.Options{NegativePolarity: []string{"Stalled", "Degraded", "Failed", "Pressure"}, UnknownAboveHealthy: true, StableTies: true}
	strongestFirst := []events.Condition{
		{Type: "Degraded", Status: events.True},
		{Type: "Synced", Status: events.False},
		{Type: "Stalled", Status: events.Unknown},
		{Type: "Ready", Status: events.Unknown},
		{Type: "Backup", Status: events.Unknown, ObservedGeneration: 1},
		{Type: "Failed", Status: events.Unknown, ObservedGeneration: 2},
		{Type: "Reconciling", Status: events.Unknown, ObservedGeneration: 3},
		{Type: "Available", Status: events.True},
		{Type: "Pressure", Status: events.False},
	}
	var list []events.Condition
	for i := len(strongestFirst) - 1; i >= 0; i-- {
		list = append(list, strongestFirst[i])
		expect(t, &strongestFirst[i])(summary.Decider(list, opts))
	}
}
