package query

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/processors"
)

// Readers of the KV bucket rely on this: they scan it while it is written, and then apply the
// events since the cursor that it had when they began.
func TestApplyingARunAgainMendsAnyMixture(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fold := processors.New(processors.Options{})
	var all []events.Event
	for rec, err := range sim.New(sim.Demo(start)).Log(events.DefaultShard, start.Add(5*time.Minute)) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, fold.Apply(rec)...)
	}
	want := State{}
	for _, e := range all {
		want.Apply(e)
	}
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		got, cursor := State{}, rng.IntN(len(all))
		for i, e := range all {
			if i < cursor || rng.IntN(2) == 0 {
				got.Apply(e)
			}
		}
		for _, e := range all[cursor:] {
			got.Apply(e)
		}
		if diff := cmp.Diff(want.Events(), got.Events()); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}
