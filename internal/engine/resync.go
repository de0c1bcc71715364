package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// reconcile acts when the status stream cannot simply be continued.
func (w *worker) reconcile(ctx context.Context) error {
	select {
	case w.resyncReason = <-w.asked:
	default:
	}
	w.agreed = w.agreed || w.agrees()
	switch act, reason := decide(w.situation()); act {
	case recoverAgain:
		return errDiverged
	case resync:
		return w.resync(ctx, reason)
	default:
		return nil
	}
}

func (w *worker) situation() situation {
	return situation{
		agrees: w.agrees(), agreed: w.agreed, atFence: w.seen.fence, caughtUp: w.reader.Mark().Seq >= w.seen.logEnd, leading: w.leading.Load(),
		resyncReason: w.resyncReason, logRules: w.position.Rules, ownRules: w.Rules, recovered: time.Since(w.recovered),
	}
}

// resync ends the epoch. The fence stops every other writer; the entry then tells every fold,
// now and on any replay, to number on from the fence.
func (w *worker) resync(ctx context.Context, reason string) error {
	if w.seen.logEnd < w.outlived.Seq {
		return w.pad(ctx)
	}
	if !w.seen.fence || w.seen.tail.Seq == w.position.Fence {
		if err := w.fence(ctx); err != nil {
			return err
		}
	}
	w.Log.Warn().Uint64("fence", w.seen.tail.Seq).Str("reason", reason).Msg("resync")
	seq, err := w.append(ctx, &events.Resync{StatusSeq: w.seen.tail.Seq, Rules: w.Rules, Reason: reason}, 1)
	return w.appended(ctx, seq, err)
}

// pad fills the place of lost entries with ticks, since the fold tells old from new by their sequences.
func (w *worker) pad(ctx context.Context) error {
	seq, err := w.append(ctx, &events.Tick{}, int(min(w.outlived.Seq-w.seen.logEnd, 400)))
	return w.appended(ctx, seq, err)
}

func (w *worker) appended(ctx context.Context, seq uint64, err error) error {
	if streams.IsFull(err) {
		return w.makeRoom(ctx, err)
	}
	w.seen.logEnd = max(w.seen.logEnd, seq)
	return err
}

func (w *worker) fence(ctx context.Context) error {
	header := events.Header{Seq: w.seen.tail.Seq + 1, Epoch: w.position.Epoch, Time: w.position.Time, Type: events.TypeFence, Cause: w.position.LogSeq}
	out, err := streams.Chain(w.seen.tail.Sum, &events.FenceEvent{Header: header}, w.encoding)
	if err == nil {
		_, err = w.Shard.Status().AppendAfter(ctx, w.seen.tail.Seq, []*nats.Msg{out.Message(w.Shard.Name, w.encoding)})
	}
	if err != nil {
		return fmt.Errorf("write fence: %w", err)
	}
	w.seen.tail, w.seen.fence = out.Mark, true
	return nil
}

// makeRoom breaks a circle: a full log is trimmed up to a snapshot, a snapshot waits for the
// resync, and the resync needs room in the log. The next start takes the extra room back.
func (w *worker) makeRoom(ctx context.Context, full error) error {
	log, err := w.Shard.Log().Open(ctx)
	if err == nil {
		err = log.Resize(ctx, log.CachedInfo().Config.MaxBytes+w.Settings.LogBytes/16)
	}
	if err != nil {
		return fmt.Errorf("%w, and it cannot grow: %w", full, err)
	}
	return nil
}

// append writes one of the hub's own entries, so many times.
func (e *Engine) append(ctx context.Context, p events.Payload, times int) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	data, err := events.Msgpack.EncodePayload(p)
	if err != nil {
		return 0, err
	}
	msgs := make([]*nats.Msg, times)
	for i := range msgs {
		msgs[i] = &nats.Msg{Subject: events.EntrySubject(e.Shard.Name, "", p.EntryType()), Data: data}
	}
	return streams.Append(ctx, e.Shard.JS.Conn(), msgs)
}
