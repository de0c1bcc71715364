package conditions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
	"github.com/fleetstream/fleetstream/processors/testdata/vectors"
)

func Example() {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	list := conditions.Set(nil, events.Condition{Type: "Ready", Status: events.True, Reason: "Applied", ObservedGeneration: 1}, noon)
	list = conditions.Set(list, events.Condition{Type: "Ready", Status: events.True, Reason: "Reapplied", ObservedGeneration: 1}, noon.Add(time.Hour))

	ready, _ := conditions.Get(list, "Ready")
	fmt.Println(ready.Reason, "since", ready.LastTransitionTime.Format(time.Kitchen))
	fmt.Println(conditions.IsTrue(list, "Ready"), conditions.IsTrueAt(list, "Ready", 2))
	// Output:
	// Reapplied since 12:00PM
	// true false
}

type outcome struct {
	Conditions                            []events.Condition
	TrueAtGeneration, TrueAtAnyGeneration []string
}

type vector struct {
	Steps []struct {
		Now        time.Time
		Generation int64
		Set        *events.Condition
		Remove     *string
		Want       outcome
	}
}

func TestVectors(t *testing.T) {
	vectors.Run(t, "conditions.jsonl", func(t *testing.T, v vector) {
		var list []events.Condition
		for i, step := range v.Steps {
			if step.Set != nil {
				list = conditions.Set(list, *step.Set, step.Now)
			}
			if step.Remove != nil {
				list = conditions.Remove(list, *step.Remove)
			}
			if diff := cmp.Diff(step.Want, outcomeOf(list, step.Generation), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("step %d: -want +got:\n%s", i, diff)
			}
		}
	})
}

func outcomeOf(list []events.Condition, generation int64) outcome {
	got := outcome{Conditions: list}
	for _, c := range list {
		if conditions.IsTrue(list, c.Type) {
			got.TrueAtAnyGeneration = append(got.TrueAtAnyGeneration, c.Type)
		}
		if conditions.IsTrueAt(list, c.Type, generation) {
			got.TrueAtGeneration = append(got.TrueAtGeneration, c.Type)
		}
	}
	slices.Sort(got.TrueAtAnyGeneration)
	slices.Sort(got.TrueAtGeneration)
	return got
}

func TestCleanReason(t *testing.T) {
	for _, valid := range []string{"A", "a_", "Step1:a,b", strings.Repeat("x", 1024)} {
		if got := conditions.CleanReason(valid); got != valid {
			t.Errorf("%q became %q", valid, got)
		}
	}
	for _, invalid := range []string{"", "1a", "_a", "a:", "a,", "a b", "a-b", "é", "A @ Kind/name", strings.Repeat("x", 1025)} {
		if got := conditions.CleanReason(invalid); got != "Unspecified" {
			t.Errorf("%q became %q", invalid, got)
		}
	}
}

func TestCleanMessageCutsBetweenCharacters(t *testing.T) {
	if got, want := conditions.CleanMessage(strings.Repeat("✓", 400)), strings.Repeat("✓", 341); got != want {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}
