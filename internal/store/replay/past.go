package replay

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/processors"
)

// FoldUntil returns the fold as it stood at a time, and calls made with its events on the way. It stands
// earlier if the log ends before then, or the hub heard nothing then: nobody was blamed for that silence.
func (r *Replay) FoldUntil(ctx context.Context, until time.Time, made func([]events.Event)) (*processors.Fold, error) {
	fold, err := r.Fold(processors.Options{})
	if err != nil {
		return nil, err
	}
	return fold, r.Each(ctx, func(rec events.Record) bool {
		stamp := rec.Time.Truncate(time.Millisecond)
		if !stamp.After(until) {
			made(fold.Apply(rec))
			return true
		}
		if stamp.Sub(fold.Position().Time) <= control.StaleAfter {
			made(fold.AdvanceTo(until))
		}
		return false
	})
}

// Entries returns those of some entries before the stretch's present place that are still kept, in order.
func (r *Replay) Entries(ctx context.Context, seqs []uint64) (found []events.Record, err error) {
	catalog, run := r.catalog, r.run
	var segment *archive.Segment
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(seqs))) {
		if !r.src.offline() && (!r.Archived() || r.inLog && seq > r.Tail.Log().Seq) {
			if rec, err := r.logged(ctx, seq); err == nil {
				found = append(found, rec)
				continue
			} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
				return found, err
			}
		}
		if catalog == nil {
			if catalog, err = archive.List(ctx, r.src.Archive, r.src.Shard.Name); err != nil {
				return found, err
			}
			run = math.MaxInt
		}
		at, _, ok := catalog.Find(run, seq)
		if ok && (segment == nil || segment.Slot != at.Slot) {
			if segment, err = catalog.Segment(ctx, at); err != nil {
				return found, err
			}
		}
		if ok && segment.Holds(seq) {
			for rec := range segment.After(seq - 1) {
				found = append(found, rec)
				break
			}
		}
	}
	return found, nil
}

func (r *Replay) logged(ctx context.Context, seq uint64) (events.Record, error) {
	log, err := r.src.Shard.Log().Open(ctx)
	if err != nil {
		return events.Record{}, err
	}
	m, err := log.Get(ctx, seq)
	return m.Record(), err
}
