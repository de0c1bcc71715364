package hub

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/engine"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/projections"
)

const (
	// burst is how many unwritten events make the stored projections give way.
	burst = 10_000
	// longestWait bounds the wait of one batch, so that they slow down and never stop.
	longestWait = 2 * time.Second
)

// throttled is a projection that leaves the CPU to the writer during a burst of events.
// When a whole fleet changes at once, subscribers and alerts then hear of it first.
type throttled struct {
	projections.Projection
	to *engine.Engine
}

func (t throttled) Apply(ctx context.Context, batch events.Batch) error {
	for began := time.Now(); t.inBurst() && time.Since(began) < longestWait; {
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return t.Projection.Apply(ctx, batch)
}

func (t throttled) inBurst() bool {
	p := t.to.Progress()
	return p.Writer && p.Unwritten > burst
}
