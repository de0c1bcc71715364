package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/processors"
)

// backfillBatch is how many events are applied at once.
const backfillBatch = 4096

// Backfill folds again the events from about since up to a base, which is whole state at a place in the
// status stream, and gives them to apply in batches whose cursors have no chain. It crosses breaks and
// faults with a batch that has Reset and no reset event, as a feed does that has lost its place.
//
// It reports whether it reached the base. Only apply's errors and the context's are returned: the rest
// are in the result.
func Backfill(ctx context.Context, src Source, since time.Time, base events.Batch, apply func(events.Batch) error) (result control.Backfill, reached bool, err error) {
	b := &backfill{base: base, apply: apply, result: control.Backfill{Rules: processors.Rules}}
	for _, e := range base.Events {
		b.cause = max(b.cause, e.Head().Cause)
	}
	log, err := Open(ctx, src, since)
	for err == nil && log.begins.Before(base.Time.Add(time.Millisecond)) {
		b.result.Omitted = append(b.result.Omitted, log.Notes...)
		if err = b.fold(ctx, log); b.failed != nil || !errors.Is(err, ErrBreak) && !archive.IsFault(err) {
			break
		}
		b.result.Omitted = append(b.result.Omitted, err.Error())
		log, err = log.Next(ctx)
	}
	if err != nil {
		b.result.Omitted = append(b.result.Omitted, fmt.Sprintf("cannot fold the past again: %v", err))
	}
	return b.result, b.reached, errors.Join(b.failed, ctx.Err())
}

type backfill struct {
	base events.Batch
	// cause is the last entry that is known to lie before the base.
	cause uint64
	apply func(events.Batch) error

	pending []events.Event
	result  control.Backfill
	reached bool
	failed  error
}

func (b *backfill) fold(ctx context.Context, log *Replay) error {
	if log.From.LogSeq > 0 || !b.result.From.IsZero() {
		state, err := log.State()
		if err != nil {
			return err
		}
		b.send(events.Batch{Events: state, Reset: true, Cursor: events.Cursor{Seq: log.From.StatusSeq}, Time: log.begins})
	}
	fold, err := log.Fold(processors.Options{})
	if err != nil {
		return err
	}
	defer b.flush(false)
	err = log.Each(ctx, func(rec events.Record) bool {
		b.take(fold.Apply(rec))
		b.reached = b.reached || rec.Seq > b.cause && fold.Position().Time.After(b.base.Time)
		return !b.reached && b.failed == nil
	})
	if log.Holes > 0 {
		b.result.Omitted = append(b.result.Omitted, ReasonHole)
	}
	return err
}

// take adds the events of one entry, among which any reset is whole.
func (b *backfill) take(made []events.Event) {
	if beyond := slices.IndexFunc(made, b.beyond); beyond >= 0 {
		made, b.reached = made[:beyond], true
	}
	if i := slices.IndexFunc(made, func(e events.Event) bool { return e.Head().Type == events.TypeReset }); i >= 0 {
		b.pending = append(b.pending, made[:i]...)
		if b.flush(false); len(made)-i > made[i].(*events.ResetEvent).Count {
			b.pending = slices.Clone(made[i:])
			b.flush(true)
		}
	} else if b.pending = append(b.pending, made...); len(b.pending) >= backfillBatch {
		b.flush(false)
	}
}

// beyond goes by time, since other rules and earlier runs number events otherwise. The cause tells
// an event from before the base that was stamped by a clock which ran ahead.
func (b *backfill) beyond(e events.Event) bool {
	h := e.Head()
	return h.Time.After(b.base.Time) && h.Cause >= b.cause || h.Time.Equal(b.base.Time) && h.Seq > b.base.Cursor.Seq
}

func (b *backfill) flush(reset bool) {
	if n := len(b.pending); n > 0 {
		if b.result.From.IsZero() {
			b.result.From = b.pending[0].Head().Time
		}
		last := b.pending[n-1].Head()
		b.send(events.Batch{Events: b.pending, Reset: reset, Cursor: events.Cursor{Seq: last.Seq}, Time: last.Time})
		b.pending = nil
	}
}

func (b *backfill) send(batch events.Batch) {
	if b.result.From.IsZero() {
		b.result.From = batch.Time
	}
	if b.result.To = batch.Time; b.failed == nil {
		b.failed = b.apply(batch)
	}
}
