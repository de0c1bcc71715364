package state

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
	want := New()
	for _, e := range all {
		want.Apply(e)
	}
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		got, cursor := New(), rng.IntN(len(all))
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

func TestKeysKeepObjectsApart(t *testing.T) {
	seen := map[string]string{}
	for _, name := range []string{"a.b", "a=b", "a_b", "a_5fb", "a b", "a*", "a>", "é", "_"} {
		key := Key(&events.ObjectEvent{Header: events.Header{Type: events.TypeObject, Cluster: "c"}, Kind: "K", Name: name})
		if other, taken := seen[key]; taken {
			t.Errorf("%q and %q share the key %s", name, other, key)
		}
		seen[key] = name
	}
	if name := seen["cluster.c.object.K._.a=b._"]; name != "a.b" {
		t.Errorf("the documented key holds %q", name)
	}
}
