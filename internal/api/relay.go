package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

const (
	// ringBytes bounds the events that a relay holds.
	ringBytes = 8 << 20
	// stride is how many events a subscriber takes at once.
	stride = 256
)

// frame is a status event, ready to be sent.
type frame struct {
	events.Header
	json string
}

func frameOf(e events.Event) frame {
	if !slices.Contains(events.EventTypes(), e.Head().Type) {
		return frame{Header: events.Header{Seq: e.Head().Seq}} // not the hub's, so it is passed over
	}
	data, _ := events.JSON.EncodeEvent(e) // on an error it is empty, and passed over too
	return frame{*e.Head(), string(data)}
}

// relay shares one consumer of a status stream among all subscribers, while there are any. One
// that is behind its ring gets events from the stream by sequence, which takes no consumer.
type relay struct {
	shard streams.Shard

	mu          sync.Mutex
	subscribers map[chan struct{}]bool
	stop        context.CancelFunc
	// ring ends at last, without a hole. It is of use only while following is set.
	ring      []frame
	bytes     int
	last      uint64
	following bool
	// breaks counts the times that the relay lost its place.
	breaks int
}

// join has the relay signal on wake whenever there is news, until leave is called.
func (r *relay) join(wake chan struct{}) (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.subscribers) == 0 {
		var ctx context.Context
		ctx, r.stop = context.WithCancel(context.Background())
		r.subscribers, r.following = map[chan struct{}]bool{}, false
		go r.run(ctx)
	}
	r.subscribers[wake] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.subscribers, wake); len(r.subscribers) == 0 {
			r.stop()
			r.ring = nil
		}
	}
}

func (r *relay) run(ctx context.Context) {
	for ctx.Err() == nil {
		if status, err := r.shard.Status().Open(ctx); err == nil {
			r.follow(ctx, status.State.LastSeq)
		}
		_ = retry.Sleep(ctx, time.Second) // the loop ends with ctx
	}
}

// follow returns when it has lost its place, or ctx ends.
func (r *relay) follow(ctx context.Context, after uint64) {
	r.update(ctx, func() { r.ring, r.bytes, r.last, r.following = nil, 0, after, true })
	for batch := range state.Follow(ctx, r.shard, state.Range{After: events.Cursor{Seq: after}, Forever: true, Partial: true}) {
		frames := make([]frame, len(batch.Events))
		for i, e := range batch.Events {
			frames[i] = frameOf(e)
		}
		if len(frames) > 0 {
			r.update(ctx, func() { r.push(frames) })
		}
	}
	r.update(ctx, func() { r.following, r.breaks = false, r.breaks+1 })
}

// update does nothing for a follower that was stopped, since another may have taken its place.
func (r *relay) update(ctx context.Context, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	change()
	for wake := range r.subscribers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func (r *relay) push(frames []frame) {
	for _, f := range frames {
		r.ring, r.bytes, r.last = append(r.ring, f), r.bytes+len(f.json), f.Seq
	}
	for r.bytes > ringBytes {
		r.bytes -= len(r.ring[0].json)
		r.ring[0], r.ring = frame{}, r.ring[1:]
	}
}

// after returns the next events, if there are any, and the count of breaks.
func (r *relay) after(ctx context.Context, seq uint64) (frames []frame, breaks int, err error) {
	r.mu.Lock()
	ringAfter, breaks := r.last-uint64(len(r.ring)), r.breaks
	behind := r.following && seq < ringAfter
	if r.following && !behind && seq < r.last {
		frames = slices.Clone(r.ring[seq-ringAfter : min(seq+stride, r.last)-ringAfter])
	}
	r.mu.Unlock()
	if behind {
		frames, err = r.fetch(ctx, seq, min(seq+stride, ringAfter))
	}
	return frames, breaks, err
}

func (r *relay) fetch(ctx context.Context, after, last uint64) (frames []frame, err error) {
	status, err := r.shard.Status().Open(ctx)
	if err == nil {
		err = status.Confirm(ctx, streams.Mark{Seq: after})
	}
	for seq, bytes := after+1, 0; err == nil && seq <= last && bytes < 1<<20; seq++ {
		var m streams.Message
		if m, err = status.Get(ctx, seq); err == nil {
			frames, bytes = append(frames, frameOf(state.Decode(m))), bytes+len(m.Data)
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			err = fmt.Errorf("event %d is missing: %w", seq, streams.ErrHole)
		}
	}
	return frames, err
}
