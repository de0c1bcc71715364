package engine

import (
	"context"
	"errors"
	"time"

	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// origin is where a fold starts.
type origin struct {
	// fold is nil if no snapshot will do.
	fold *processors.Fold
	checkpoints.Checkpoint
	// outlives says that the snapshot holds entries which the log has lost with its tail.
	outlives bool
}

// recover returns a worker at the place from which least is lost.
func (e *Engine) recover(ctx context.Context) (*worker, error) {
	snapshots, err := e.checkpoints.List(ctx, checkpoints.Snapshot)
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
	places, err := placesOf(ctx, snapshots, log, status)
	if err != nil {
		return nil, err
	}
	from, err := e.firstWhole(ctx, startingPoints(places, log.State.FirstSeq <= 1, e.holeEnd))
	if err != nil {
		return nil, err
	}
	w := &worker{Engine: e, recovered: time.Now(), recoveredThrough: log.State.LastSeq, encoding: status.Encoding(), losses: checkpoints.Losses(snapshots)}
	return w, w.start(ctx, from, log)
}

func (w *worker) start(ctx context.Context, from origin, log streams.Handle) (err error) {
	after := from.Log()
	switch {
	case from.outlives:
		w.outlived, w.losses, w.resyncReason = from.Log(), w.losses+1, "the log lost its tail"
		after, err = log.LastBefore(ctx, from.Time.Add(time.Millisecond))
	case from.fold == nil:
		from.fold = processors.New(processors.Options{})
		if log.State.FirstSeq > 1 {
			after.Seq, w.resyncReason = log.State.FirstSeq-1, replay.ReasonUncovered
		}
	}
	w.reader, w.queue.base = w.Shard.Log().ReadAfter(after), from.Status()
	w.position = from.fold.Position()
	w.saved = saved{logSeq: after.Seq, epoch: w.position.Epoch, at: time.Now()}
	w.foldMu.Lock()
	w.fold = from.fold
	w.foldMu.Unlock()
	w.Log.Info().Uint64("snapshot", from.LogSeq).Uint64("logEnd", log.State.LastSeq).Msg("folding the log")
	return err
}

// placesOf asks both streams about each snapshot. It leaves out those that the log has trimmed away.
func placesOf(ctx context.Context, snapshots []checkpoints.Checkpoint, log, status streams.Handle) (places []place, err error) {
	for _, at := range snapshots {
		inLog, inStatus := log.Confirm(ctx, at.Log()), status.Confirm(ctx, at.Status())
		for _, err := range []error{inLog, inStatus} {
			if err != nil && !streams.LostPlace(err) {
				return nil, err
			}
		}
		if !errors.Is(inLog, streams.ErrTrimmed) {
			// A place that was trimmed from the status stream needs no confirming: the chain of the last event covers it.
			places = append(places, place{Checkpoint: at, inLog: inLog == nil, inStatus: !errors.Is(inStatus, streams.ErrRewound)})
		}
	}
	return places, nil
}

// firstWhole restores the first of the snapshots that is not damaged.
func (e *Engine) firstWhole(ctx context.Context, places []place) (origin, error) {
	for _, at := range places {
		fold, err := replay.Restore(ctx, e.Shard, at.Checkpoint, processors.Options{})
		if !errors.Is(err, checkpoints.ErrDamaged) {
			return origin{fold: fold, Checkpoint: at.Checkpoint, outlives: !at.inLog}, err
		}
		e.Log.Warn().Err(err).Msg("passing over a snapshot")
	}
	return origin{}, nil
}
