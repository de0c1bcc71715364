package engine

import (
	"testing"
	"time"
)

func TestWhenASnapshotIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*worker)
		due    bool
	}{
		"at rest":                        {func(*worker) {}, false},
		"a new epoch":                    {func(w *worker) { w.position.Epoch++ }, true},
		"a million probes":               {func(w *worker) { w.position.LogSeq += 1_000_000 }, false},
		"two million":                    {func(w *worker) { w.position.LogSeq += 2_000_000 }, true},
		"a twelfth of a small log":       {func(w *worker) { w.position.LogSeq, w.seen.logLimit = 1000, 12*1000*120 }, true},
		"much folding":                   {func(w *worker) { w.saved.folding = 4 * time.Second }, true},
		"as much, after a costly one":    {func(w *worker) { w.saved.folding, w.saved.capturing = 4*time.Second, 2*time.Second }, false},
		"five minutes":                   {func(w *worker) { w.saved.at = w.saved.at.Add(-5 * time.Minute) }, true},
		"a twelfth of a brief log's age": {func(w *worker) { w.saved.at, w.LogAge = w.saved.at.Add(-time.Minute), 12*time.Minute }, true},
	} {
		w := &worker{Engine: &Engine{Config: Config{LogAge: time.Hour}}, seen: streamState{entryBytes: 120, logLimit: 4 << 30}, saved: saved{at: time.Now()}}
		if c.change(w); w.snapshotDue() != c.due {
			t.Errorf("%s: due is %t", name, !c.due)
		}
	}
}
