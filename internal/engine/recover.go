package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// recover returns a worker at the newest place that both streams confirm.
func (e *Engine) recover(ctx context.Context) (*worker, error) {
	snapshots, err := e.archive.List(ctx, archive.Snapshot)
	if err != nil {
		return nil, err
	}
	log, err := e.Shard.Log().Open(ctx)
	if err != nil {
		return nil, err
	}
	status, err := e.Shard.Status().Open(ctx)
	if err != nil {
		return nil, err
	}
	fold, at, err := e.newest(ctx, snapshots, log, &status)
	whole := log.State.FirstSeq <= 1
	if err == nil && fold == nil && !whole {
		// The status stream has lost more than the log can give again, so a resync will follow.
		fold, at, err = e.newest(ctx, snapshots, log, nil)
	}
	if err != nil {
		return nil, err
	}
	w := &worker{Engine: e, recovered: time.Now(), recoveredThrough: log.State.LastSeq, encoding: status.Encoding()}
	if fold == nil {
		fold = processors.New(processors.Options{})
		if !whole {
			at.LogSeq, w.resyncReason = log.State.FirstSeq-1, "no snapshot covers the trimmed part of the log"
		}
	}
	w.reader, w.queue.base = e.Shard.Log().ReadAfter(at.Log()), at.Status()
	w.position = fold.Position()
	w.saved = saved{logSeq: at.LogSeq, epoch: w.position.Epoch, at: time.Now()}
	e.foldMu.Lock()
	e.fold = fold
	e.foldMu.Unlock()
	e.Log.Info().Uint64("snapshot", at.LogSeq).Uint64("logEnd", log.State.LastSeq).Msg("folding the log")
	return w, nil
}

// newest restores the newest snapshot that is confirmed and whole. The fold is nil if there is none.
func (e *Engine) newest(ctx context.Context, snapshots []archive.Checkpoint, log streams.Handle, status *streams.Handle) (*processors.Fold, archive.Checkpoint, error) {
	for _, at := range slices.Backward(snapshots) {
		err := log.Confirm(ctx, at.Log())
		if err == nil && status != nil {
			// A place that was trimmed needs no confirming: the chain of the last event covers it.
			if err = status.Confirm(ctx, at.Status()); errors.Is(err, streams.ErrTrimmed) {
				err = nil
			}
		}
		var fold *processors.Fold
		if err == nil {
			fold, err = replay.Restore(ctx, e.Shard, at, processors.Options{})
		}
		if !streams.LostPlace(err) && !errors.Is(err, archive.ErrDamaged) {
			return fold, at, err
		}
		e.Log.Warn().Err(fmt.Errorf("%s: %w", at.Name(), err)).Msg("passing over a snapshot")
	}
	return nil, archive.Checkpoint{}, nil
}
