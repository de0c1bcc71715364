package readiness_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/readiness"
	"github.com/fleetstream/fleetstream/processors/testdata/vectors"
)

func Example() {
	var cluster readiness.State
	thresholds := readiness.Thresholds{Success: 30 * time.Second, Failure: 30 * time.Second}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for i, status := range []events.Status{events.True, events.False, events.False, events.False} {
		elapsed := time.Duration(i) * 15 * time.Second
		ready := cluster.Observe(start.Add(elapsed), readiness.Observation{Status: status}, thresholds)
		fmt.Println(elapsed, "saw", status, "shows", ready.Status)
	}
	// Output:
	// 0s saw True shows True
	// 15s saw False shows True
	// 30s saw False shows True
	// 45s saw False shows False
}

type vector struct {
	SuccessThresholdMs, FailureThresholdMs int64
	Steps                                  []struct {
		AtMs           int64
		Observed, Want readiness.Observation
	}
}

func TestVectors(t *testing.T) {
	vectors.Run(t, "readiness.jsonl", func(t *testing.T, v vector) {
		thresholds := readiness.Thresholds{Success: time.Duration(v.SuccessThresholdMs) * time.Millisecond, Failure: time.Duration(v.FailureThresholdMs) * time.Millisecond}
		var s readiness.State
		for i, step := range v.Steps {
			if got := s.Observe(time.UnixMilli(step.AtMs), step.Observed, thresholds); got != step.Want {
				t.Fatalf("step %d: got %v, want %v", i, got, step.Want)
			}
		}
	})
}
