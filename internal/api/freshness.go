package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// catchUpWait is how long a request waits for history to take in the events that were stored before it.
const catchUpWait = 500 * time.Millisecond

// Freshness tells how far the data behind an answer has come.
type Freshness struct {
	// Seq is the last status event that the answer covers. Over several shards it is their sum.
	Seq uint64 `json:"seq"`
	// Time is the log time up to which the data is complete, and Lag how long ago that is.
	Time  time.Time           `json:"time,omitzero"`
	Lag   availability.Millis `json:"lagSeconds"`
	Stale bool                `json:"stale"`
	// Oldest is the first time whose state is kept.
	Oldest time.Time `json:"oldest,omitzero"`

	// trimmed is the time before which history is missing, or zero if it is whole.
	trimmed time.Time
}

// Meta is part of every answer: the freshness of each shard, and the worst of them.
type Meta struct {
	Freshness
	Shards map[string]Freshness `json:"shards"`
	// Unserved names the shards that exist and that this hub does not serve, if the query names none.
	Unserved []string `json:"unserved,omitempty"`
	// Gaps are those that hold the time asked for. The answer is then the last that the hub knew.
	Gaps []Gap `json:"gaps,omitempty"`
}

func (m *Meta) add(shard string, f Freshness) {
	if len(m.Shards) == 0 {
		m.Freshness, m.Shards = f, map[string]Freshness{shard: f}
		return
	}
	m.Shards[shard] = f
	m.Seq, m.Time, m.Lag, m.Stale = m.Seq+f.Seq, query.Earlier(m.Time, f.Time), max(m.Lag, f.Lag), m.Stale || f.Stale
	if m.Oldest.IsZero() || !f.Oldest.IsZero() && f.Oldest.Before(m.Oldest) {
		m.Oldest = f.Oldest
	}
	m.trimmed = query.Later(m.trimmed, f.trimmed)
	m.Oldest = query.Later(m.Oldest, m.trimmed)
}

// covers sets the sequence of one shard.
func (m *Meta) covers(shard string, seq uint64) {
	f := m.Shards[shard]
	m.Seq, f.Seq = m.Seq-f.Seq+seq, seq
	m.Shards[shard] = f
}

func freshness(seq uint64, through, now time.Time) Freshness {
	lag := control.Lag{Starting: through.IsZero()}
	if !lag.Starting {
		lag.Behind = events.Duration(max(0, now.Sub(through)))
	}
	return Freshness{Seq: seq, Time: through, Lag: availability.Millis(time.Duration(lag.Behind).Milliseconds()), Stale: lag.Stale() != nil}
}

// logTime returns Shard.LogTime, and the time now: by the broker's clock, once the hub knows that.
func (s Shard) logTime(ctx context.Context) (through, now time.Time) {
	through, age := s.LogTime(ctx)
	if through.IsZero() {
		return through, time.Now()
	}
	return through, through.Add(age)
}

// Status returns how far history has come.
func (s *Server) Status(ctx context.Context, q Query) (Meta, error) {
	var meta Meta
	shards, err := s.shards(q)
	for i := 0; err == nil && i < len(shards); i++ {
		var f Freshness
		f, err = s.measure(ctx, shards[i])
		meta.add(shards[i].Name, f)
	}
	if err == nil && len(q.Shards) == 0 {
		meta.Unserved = s.unserved(ctx)
	}
	return meta, err
}

func (s *Server) unserved(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	names, _ := streams.Shards(ctx, s.cfg.Shards[0].JS) // history answers also while NATS is away
	return slices.DeleteFunc(names, func(name string) bool { return s.relays[name] != nil })
}

// measure compares the database's cursor with the status stream. Unlike a feed's progress, that
// also works on a hub that reads what another writes.
func (s *Server) measure(ctx context.Context, shard Shard) (Freshness, error) {
	logTime, now := shard.logTime(ctx)
	brief, cancel := context.WithTimeout(ctx, 2*catchUpWait)
	defer cancel()
	status, streamErr := shard.Status().Open(brief)
	extent, err := s.cfg.DB.Extent(ctx, shard.Name)
	for start := time.Now(); err == nil && extent.Cursor.Seq < status.State.LastSeq && time.Since(start) < catchUpWait; {
		if err = retry.Sleep(ctx, 5*time.Millisecond); err == nil {
			extent, err = s.cfg.DB.Extent(ctx, shard.Name)
		}
	}
	through := extent.Latest
	if streamErr == nil {
		through = query.Later(through, completeUntil(brief, status, extent.Cursor.Seq, logTime))
	}
	f := freshness(extent.Cursor.Seq, through, now)
	if f.Oldest = extent.Oldest; !extent.Whole {
		f.trimmed = extent.Oldest
	}
	return f, err
}

// completeUntil returns how long the state after an event stayed true, as far as is known.
func completeUntil(ctx context.Context, status streams.Handle, seq uint64, logTime time.Time) time.Time {
	if seq >= status.State.LastSeq {
		return logTime
	}
	next, err := status.Get(ctx, seq+1)
	if err != nil {
		return time.Time{}
	}
	return query.Earlier(logTime, state.Decode(next).Head().Time)
}

// read calls use with a view of each shard of an answer, in order of name.
func (s *Server) read(ctx context.Context, q Query, use func(shard string, v *sqlstore.View)) error {
	shards, err := s.shards(q)
	for i := 0; err == nil && i < len(shards); i++ {
		err = s.cfg.DB.Read(ctx, shards[i].Name, func(v *sqlstore.View) error {
			use(shards[i].Name, v)
			return nil
		})
	}
	return err
}

// refuseBefore refuses a time before the oldest that is kept. A zero time passes.
func refuseBefore(t, oldest time.Time) error {
	if t.IsZero() || !t.Before(oldest) {
		return nil
	}
	err := failf(http.StatusGone, "%s is before the oldest kept data, which is from %s", t.Format(time.RFC3339Nano), oldest.Format(time.RFC3339Nano))
	err.Oldest = oldest
	return err
}
