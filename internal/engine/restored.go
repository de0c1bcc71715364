package engine

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/internal/retry"
)

// announceRestore resyncs a shard that was restored, however many tries that takes.
func (e *Engine) announceRestore(ctx context.Context) {
	for err := e.resyncIfRestored(ctx); err != nil; err = e.resyncIfRestored(ctx) {
		e.warn(ctx, "cannot tell whether the shard was restored", err)
		if retry.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}

// resyncIfRestored first lets the fold catch up, so that the gap since the backup is written: a
// resync drops what is not.
func (e *Engine) resyncIfRestored(ctx context.Context) error {
	const poll = 20 * time.Millisecond
	status, err := e.Shard.Status().Open(ctx)
	if err != nil || !status.Restored() {
		return err
	}
	log, err := e.Shard.Log().Open(ctx)
	for err == nil && e.Progress().SettledSeq <= log.State.LastSeq {
		err = retry.Sleep(ctx, poll)
	}
	if err != nil {
		return err
	}
	resyncs := e.Progress().Resyncs
	e.Resync("the shard was restored from a backup or the archive")
	for e.Progress().Resyncs == resyncs {
		if err := retry.Sleep(ctx, poll); err != nil {
			return err
		}
	}
	return status.ClearRestored(ctx)
}
