package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/projections"
)

// unfinished is the chain in the cursor of a history that is still being folded again.
const unfinished = "backfill"

// backfilled is a history that, when it starts from a trimmed status stream, first takes what the
// archive and the log can give of the time before.
type backfilled struct {
	projections.Projection
	shard *shard
	empty bool
}

func (s *shard) backfilled(history projections.Projection) projections.Projection {
	return &backfilled{Projection: history, shard: s}
}

func (s *shard) source() replay.Source {
	return replay.Source{Shard: s.Shard, Archive: s.archive.store}
}

func (b *backfilled) Cursor(ctx context.Context) (events.Cursor, error) {
	cursor, err := b.Projection.Cursor(ctx)
	if err == nil && cursor.Chain == unfinished {
		cursor, err = events.Cursor{}, b.Drop(ctx)
	}
	b.empty = cursor.Seq == 0
	return cursor, err
}

func (b *backfilled) Drop(ctx context.Context) error {
	b.shard.archive.backfill.Store(nil)
	return b.Projection.Drop(ctx)
}

func (b *backfilled) Apply(ctx context.Context, batch events.Batch) (err error) {
	isBase := batch.Reset && (len(batch.Events) == 0 || batch.Events[0].Head().Type != events.TypeReset)
	if b.empty && isBase {
		batch, err = b.backfill(ctx, batch)
	}
	if b.empty = false; err != nil {
		return err
	}
	return b.Projection.Apply(ctx, batch)
}

// backfill returns the base to apply next: with a reset event before it, if no gap lies between.
func (b *backfilled) backfill(ctx context.Context, base events.Batch) (events.Batch, error) {
	s := b.shard
	result, reached, err := replay.Backfill(ctx, s.source(), time.Now().Add(-s.hub.cfg.SQLAge), base, func(batch events.Batch) error {
		batch.Cursor.Chain = unfinished
		return b.Projection.Apply(ctx, batch)
	})
	if err != nil {
		return base, err
	}
	s.archive.backfill.Store(&result)
	for _, why := range result.Omitted {
		s.log.Warn().Str("reason", why).Msg("history leaves a part of the past out")
	}
	if reached && !result.From.IsZero() {
		base.Events = slices.Insert(base.Events, 0, events.Event(&events.ResetEvent{
			Header: events.Header{Seq: base.Cursor.Seq, Time: base.Time, Type: events.TypeReset}, Count: len(base.Events),
			Reason: fmt.Sprintf("the history before this was folded again by rules %d", result.Rules),
		}))
	}
	return base, nil
}

// refoldsFrom returns the time from which a rebuild gives all history, or zero for the very beginning,
// given when the status stream begins. It reads the archive through, since history is at stake.
func (s *shard) refoldsFrom(ctx context.Context, begins time.Time) (time.Time, error) {
	if log, err := replay.Open(ctx, replay.Source{Shard: s.Shard}, time.Time{}); err == nil {
		begins = query.Earlier(begins, log.From.Time)
	}
	if begins.IsZero() {
		return begins, nil
	}
	from, ok, err := replay.CheckedReach(ctx, s.source())
	switch {
	case err != nil:
		return begins, fmt.Errorf("%w; nothing was dropped: give --force to do without the archive", err)
	case ok && from.LogSeq == 0:
		return time.Time{}, nil
	case ok:
		return query.Earlier(begins, from.Time), nil
	}
	return begins, nil
}
