//go:build real

package fault

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/test/harness"
)

// plan deals out the kinds of fault evenly, in a seeded order, with the harmful ones in the last third.
func (r *rig) plan(n int) (plan []fault) {
	deal := func(kinds []fault, n int) {
		for end := len(plan) + n; len(plan) < end; {
			for _, i := range r.rng.Perm(len(kinds))[:min(len(kinds), end-len(plan))] {
				plan = append(plan, kinds[i])
			}
		}
	}
	late := n / 3
	if n <= len(harmless)+len(harmful) {
		deal(harmless, max(0, n-len(harmful)))
		deal(harmful, min(n, len(harmful)))
		return plan
	}
	deal(harmless, n-late)
	deal(slices.Concat(harmful, harmful, harmless), late)
	return plan
}

// tally gathers how long each kind of fault stopped status. Nothing asserts these times.
type tally struct {
	sync.Mutex
	stalls map[string][]time.Duration
}

func (y *tally) print(t *testing.T) {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(y.stalls)) {
		all := slices.Sorted(slices.Values(y.stalls[name]))
		total += len(all)
		line := fmt.Sprintf("%-30s %4d times", name, len(all))
		if most := all[len(all)-1]; most > 0 {
			line += fmt.Sprintf("; status stood still for a median of %4.1fs, at most %4.1fs", all[len(all)/2].Seconds(), most.Seconds())
		}
		t.Log(line)
	}
	t.Logf("%d faults in all", total)
}

func TestRealFaultPlan(t *testing.T) {
	y := &tally{stalls: map[string][]time.Duration{}}
	t.Cleanup(func() { y.print(t) })
	for seed := *seedFlag; seed < *seedFlag+uint64(*runsFlag); seed++ {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, seed)
			for _, f := range r.plan(*faultsFlag) {
				time.Sleep(time.Duration(r.rng.IntN(500)) * time.Millisecond) // where in the hubs' rhythm it strikes
				t.Logf("%s %s", time.Now().Format(time.TimeOnly), f.name)
				stall := f.inject(r)
				r.awaitFlow()
				r.awaitHubs()
				y.Lock()
				y.stalls[f.name] = append(y.stalls[f.name], stall)
				y.Unlock()
			}
			r.load.Stop()
			r.awaitFlow()
			r.verify(r.epochs())
			harness.Eventually(t, func() error { return harness.BucketAgrees(t.Context(), r.client) })
			for _, h := range r.hubs {
				harness.Eventually(t, func() error { return harness.APIAgrees(t.Context(), r.client, "http://"+h.spec.HTTP) })
			}
		})
	}
}
