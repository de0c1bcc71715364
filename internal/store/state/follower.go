package state

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Follower reads the status stream in whole batches.
type Follower struct {
	reader *streams.Reader
	// ready are whole batches, and open the events that do not yet make one.
	ready []Stored
	open  Stored
	// owed is how many events the reset that begins open still lacks.
	owed int
	// cut, unless 0, ends a batch at the first whole place at or after that sequence.
	cut uint64
}

// Stored is a batch with the time at which the broker stored its last event.
type Stored struct {
	events.Batch
	At time.Time
}

// Follow returns a follower of the events after a cursor. Close it when done.
func Follow(shard streams.Shard, after events.Cursor) *Follower {
	return &Follower{reader: shard.Status().ReadAfter(streams.Mark{Seq: after.Seq, Sum: after.Chain})}
}

// Close frees the follower's consumer.
func (f *Follower) Close() { f.reader.Close() }

// CaughtUp reports whether there was nothing more to return when the follower last heard from the stream.
func (f *Follower) CaughtUp() bool {
	return f.reader.CaughtUp() && len(f.ready) == 0 && len(f.open.Events) == 0
}

// Next returns the next batch, or one without events once it has waited that long.
func (f *Follower) Next(ctx context.Context, wait time.Duration) (Stored, error) {
	if len(f.ready) == 0 {
		messages, err := f.reader.Next(ctx, wait)
		if err != nil {
			return Stored{}, err
		}
		for _, m := range messages {
			f.take(m)
		}
	}
	if len(f.ready) == 0 {
		return Stored{}, nil
	}
	next := f.ready[0]
	f.ready[0], f.ready = Stored{}, f.ready[1:]
	return next, nil
}

func (f *Follower) take(m streams.Message) {
	e, err := events.DecodeEvent(m.Data)
	if err != nil || e.Head().Seq != m.Seq {
		// Not the hub's: somebody published into the stream. The hub resyncs when it finds that.
		e = &events.Header{Seq: m.Seq, Time: m.Time}
	}
	if t := e.Head().Type; t == events.TypeReset || t == events.TypeFence {
		f.open.Reset, f.owed = false, 0 // whatever was cut short will be replaced
		f.closeOpen()
	}
	f.open.Events = append(f.open.Events, e)
	f.open.Cursor, f.open.Time, f.open.At = events.Cursor{Seq: m.Seq, Chain: m.Chain}, e.Head().Time, m.Time
	if reset, ok := e.(*events.ResetEvent); ok {
		f.open.Reset, f.owed = true, reset.Count
	} else if f.owed > 0 {
		f.owed--
	}
	if part, ok := e.(*events.EndpointsEvent); f.owed == 0 && (!ok || !part.More) {
		f.closeOpen()
	}
}

// closeOpen joins the open events to the last ready batch. A reset stays a batch of its own.
func (f *Follower) closeOpen() {
	if len(f.open.Events) == 0 {
		return
	}
	if last := len(f.ready) - 1; last >= 0 && f.extends(f.ready[last]) {
		f.open.Events = append(f.ready[last].Events, f.open.Events...)
		f.ready = f.ready[:last]
	}
	f.ready, f.open = append(f.ready, f.open), Stored{}
}

func (f *Follower) extends(last Stored) bool {
	return !last.Reset && !f.open.Reset && (f.cut == 0 || last.Cursor.Seq < f.cut)
}
