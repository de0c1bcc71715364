package hub

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/internal/retry"
)

// longestCrowd bounds how long connections can keep a starting hub from its work.
const longestCrowd = 5 * time.Minute

// awaitCrowd waits while a fleet queues to come back to a hub that has just started. The log stands
// still meanwhile, so a long wait becomes a gap, and no site is blamed for its place in the queue.
func (h *Hub) awaitCrowd(ctx context.Context) {
	if !h.crowded() {
		return
	}
	h.cfg.Log.Info().Msg("letting the sites back in before log time goes on")
	ctx, cancel := context.WithTimeout(ctx, longestCrowd)
	defer cancel()
	for crowded := true; crowded; {
		crowded = retry.Sleep(ctx, 100*time.Millisecond) == nil && h.crowded()
	}
}

// onceHearing runs something that appends to a log, as soon as it may.
func (h *Hub) onceHearing(ctx context.Context, run func(context.Context) error) error {
	select {
	case <-h.hearing:
		return run(ctx)
	case <-ctx.Done():
		return nil
	}
}
