package engine

import (
	"context"
	"errors"
	"sort"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// A stream is trimmed from the first share of its size down to the second.
const trimFrom, trimTo = 0.8, 0.7

// limitOf returns the size that was asked for, or the stream's own limit if that is lower.
func limitOf(h streams.Handle, asked int64) int64 {
	if own := h.CachedInfo().Config.MaxBytes; own > 0 {
		return min(asked, own)
	}
	return asked
}

// oversize returns the sequence before which a stream must be trimmed to fit, or 0.
func oversize(h streams.Handle, asked int64) uint64 {
	fill := float64(h.State.Bytes) / float64(limitOf(h, asked))
	if fill < trimFrom {
		return 0
	}
	return h.State.FirstSeq + uint64(float64(h.State.Msgs)*(1-trimTo/fill))
}

// keepLog stores the worker's snapshots, and trims the log behind them.
func (e *Engine) keepLog(ctx context.Context) {
	e.trouble(ctx, "cannot sweep snapshots", e.archive.Sweep(ctx))
	for ctx.Err() == nil {
		select {
		case s := <-e.snapshots:
			e.trouble(ctx, "cannot snapshot", e.save(ctx, s))
			e.trouble(ctx, "cannot trim the log", e.trimLog(ctx, s.at.Time.Add(-e.LogAge)))
		case <-time.After(time.Second):
			e.trouble(ctx, "cannot trim the log", e.trimLog(ctx, time.Time{}))
		case <-ctx.Done():
		}
	}
}

// trimLog cuts the log at a snapshot, so that what remains can always be replayed.
func (e *Engine) trimLog(ctx context.Context, expired time.Time) error {
	log, err := e.Shard.Log().Open(ctx)
	if err != nil {
		return err
	}
	need := oversize(log, e.Settings.LogBytes)
	if need == 0 && !log.State.FirstTime.Before(expired) {
		return nil
	}
	snapshots, err := e.archive.List(ctx, archive.Snapshot)
	if err != nil {
		return err
	}
	if n := len(snapshots); n > 0 && log.Fill() < 0.95 {
		snapshots = snapshots[:n-1] // while there is room, stay able to recover without the newest
	}
	cut := -1
	for i, at := range snapshots {
		if at.Time.Before(expired) || need > 0 && (i == 0 || snapshots[i-1].LogSeq < need) {
			cut = i
		}
	}
	if cut < 0 || snapshots[cut].LogSeq <= log.State.FirstSeq {
		return nil
	}
	return e.cutLog(ctx, snapshots[cut], snapshots[:cut])
}

// cutLog makes sure of the snapshot before it gives up the entries that it stands for.
func (e *Engine) cutLog(ctx context.Context, at archive.Checkpoint, older []archive.Checkpoint) error {
	log, err := e.Shard.Log().Open(ctx)
	if err == nil {
		err = log.Confirm(ctx, at.Log())
	}
	if err == nil {
		_, err = e.archive.Load(ctx, at)
	}
	if streams.LostPlace(err) || errors.Is(err, archive.ErrDamaged) {
		return errors.Join(err, e.archive.Delete(ctx, at))
	}
	if err == nil {
		err = log.TrimBefore(ctx, at.LogSeq)
	}
	if err != nil {
		return err
	}
	return e.archive.Delete(ctx, older...)
}

// keepStatus trims the status stream. Each trim rewrites all state, so age is looked at seldom.
func (e *Engine) keepStatus(ctx context.Context) {
	var aged time.Time
	for retry.Sleep(ctx, 500*time.Millisecond) == nil {
		byAge := time.Since(aged) > min(e.StatusAge/16, 6*time.Hour)
		if byAge {
			aged = time.Now()
		}
		err := e.trimStatus(ctx, byAge)
		if errors.Is(err, state.ErrNoState) {
			e.Resync(err.Error())
			_ = retry.Sleep(ctx, 5*time.Second)
		}
		e.trouble(ctx, "cannot trim the status stream", err)
	}
}

func (e *Engine) trimStatus(ctx context.Context, byAge bool) error {
	status, err := e.Shard.Status().Open(ctx)
	if err != nil {
		return err
	}
	cut := oversize(status, e.Settings.StatusBytes)
	if e.refused.Swap(false) && cut == 0 && limitOf(status, e.Settings.StatusBytes)-int64(status.State.Bytes) < 1<<20 {
		cut = status.State.FirstSeq + (status.State.Msgs+3)/4 // the stream is so small that one event outgrows the free share
	}
	if expired := status.CachedInfo().TimeStamp.Add(-e.StatusAge); byAge && status.State.Msgs > 0 && status.State.FirstTime.Before(expired) {
		last, err := lastBefore(ctx, status, expired)
		if err != nil {
			return err
		}
		cut = max(cut, last)
	}
	if cut <= status.State.FirstSeq {
		return nil
	}
	return state.Compact(ctx, e.Shard, min(cut, status.State.LastSeq))
}

// lastBefore finds the last message stored before t, in a stream whose first one was.
func lastBefore(ctx context.Context, h streams.Handle, t time.Time) (uint64, error) {
	var failed error
	n := sort.Search(int(h.State.LastSeq-h.State.FirstSeq), func(i int) bool {
		m, err := h.Get(ctx, h.State.FirstSeq+uint64(i)+1)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			failed = err
		}
		return err != nil || !m.Time.Before(t)
	})
	return h.State.FirstSeq + uint64(n), failed
}
