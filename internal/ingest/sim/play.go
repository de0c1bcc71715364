package sim

import (
	"context"
	"iter"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Play hands the fleet's entries to publish as their times come, until one lies at or after end
// (never, if end is zero) or ctx ends. If publish is slow, entries come late and in larger batches.
func (f *Fleet) Play(ctx context.Context, end time.Time, publish func(context.Context, ...events.Entry) error) error {
	const beat, most = 20 * time.Millisecond, 1000
	at, next := f.Next()
	for end.IsZero() || at.Before(end) {
		if wait := time.Until(at); wait > 0 {
			select {
			case <-time.After(max(wait, beat)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		var due []events.Entry
		for now := time.Now(); len(due) < most && !at.After(now) && (end.IsZero() || at.Before(end)); at, next = f.Next() {
			if next.Payload.EntryType() != events.EntryTick { // a hub ticks for itself
				due = append(due, next)
			}
		}
		if err := publish(ctx, due...); err != nil {
			return err
		}
	}
	return nil
}

// Log yields the fleet's entries as a shard's log would hold them, through the first at or after end.
func (f *Fleet) Log(shard string, end time.Time) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for seq := uint64(1); ; seq++ {
			at, e := f.Next()
			data, err := events.Msgpack.EncodePayload(e.Payload)
			rec := events.Record{Seq: seq, Time: at, Subject: events.EntrySubject(shard, e.Cluster, e.Payload.EntryType()), Data: data}
			if !yield(rec, err) || !at.Before(end) {
				return
			}
		}
	}
}
