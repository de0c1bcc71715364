package api

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
	"github.com/fleetstream/fleetstream/internal/query/trend"
)

// The methods in this file have no path either. They tell what happened over time.

// Transitions returns the last q.Limit up to q.At, the newest first. Those of one cluster include its backfill.
func (s *Server) Transitions(ctx context.Context, q Query) (list []sqlstore.Transition, err error) {
	err = s.read(ctx, q, func(_ string, v *sqlstore.View) {
		list = append(list, first(v.Transitions(q.Selection, q.At), q.Limit)...)
		if q.Cluster != "" {
			for _, e := range first(v.Backfills(q.Cluster, q.At), q.Limit) {
				list = append(list, sqlstore.Transition{Time: e.From, Backfill: e})
			}
		}
	})
	slices.SortStableFunc(list, func(a, b sqlstore.Transition) int { return b.Time.Compare(a.Time) })
	return list[:min(len(list), q.Limit)], err
}

func first[T any](all iter.Seq[T], n int) (list []T) {
	for value := range all {
		if list = append(list, value); len(list) >= n {
			break
		}
	}
	return list
}

// Removed returns when a cluster that is absent at a time was last removed, or zero.
func (s *Server) Removed(ctx context.Context, cluster string, at time.Time) (removed time.Time, err error) {
	err = s.read(ctx, Query{}, func(_ string, v *sqlstore.View) {
		for _, t := range first(v.Transitions(query.Selection{Cluster: cluster}, at), 1) {
			if t.Phase == query.Absent {
				removed = query.Later(removed, t.Time)
			}
		}
	})
	return removed, err
}

// Gap is a stretch in which a shard heard nothing.
type Gap struct {
	Shard string `json:"shard"`
	availability.Span
}

// Gaps returns those that reach into the window of q.
func (s *Server) Gaps(ctx context.Context, q Query) (gaps []Gap, err error) {
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		for _, span := range v.Gaps(availability.Span{From: q.From, To: q.To}) {
			gaps = append(gaps, Gap{shard, span})
		}
	})
	return gaps, err
}

// Recovery returns when a group that is Disrupted at a time recovered, and when it will stop being
// Disrupted. Both are zero if it has not recovered, or history does not tell.
func (s *Server) Recovery(ctx context.Context, g query.Group, at time.Time) (recovered, ends time.Time, err error) {
	err = s.read(ctx, Query{Shards: []string{g.Shard}}, func(_ string, v *sqlstore.View) {
		if recovered = query.Recovered(v.GroupEvents(g.Group, at)); recovered.IsZero() {
			return
		}
		var heard time.Time
		for _, gap := range v.Gaps(availability.Span{From: recovered, To: at}) {
			heard = query.Later(heard, gap.To)
		}
		ends = query.DisruptionEnds(recovered, heard)
	})
	return recovered, ends, err
}

// Trouble counts, over the window of q, the clusters that it picks and that need attention.
func (s *Server) Trouble(ctx context.Context, q Query, step time.Duration) ([]trend.Column, error) {
	var counter trend.Counter
	window := availability.Span{From: q.From, To: q.To}
	err := s.read(ctx, q, func(_ string, v *sqlstore.View) { v.Trouble(q.Selection, window, &counter) })
	return counter.Columns(window, step), err
}

// Change is what somebody changed in a shard.
type Change struct {
	Shard string
	*events.ChangeEvent
}

// Changes returns the last q.Limit in the window of q that keep accepts, the newest first.
func (s *Server) Changes(ctx context.Context, q Query, keep func(Change) bool) (list []Change, err error) {
	const reach = 5000
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		enough, seen := len(list)+q.Limit, 0
		for e := range v.Changes(q.Cluster, availability.Span{From: q.From, To: q.To}) {
			if change := (Change{shard, e}); query.ByPerson(e) && keep(change) {
				list = append(list, change)
			}
			if seen++; len(list) == enough || seen == reach {
				break
			}
		}
	})
	slices.SortStableFunc(list, func(a, b Change) int { return b.Time.Compare(a.Time) })
	return list[:min(len(list), q.Limit)], err
}

// Stretch is a whole segment of a cluster's timeline, with its reason.
type Stretch struct {
	availability.Segment
	Reason, Message string
	// Backfill says that the site reported it afterwards, and Ongoing that it has not ended.
	Backfill, Ongoing bool
	// Previous and Next are the starts of its neighbours, or zero.
	Previous, Next time.Time
}

// Stretch returns the one that holds a time, or nil.
func (s *Server) Stretch(ctx context.Context, c *query.Cluster, at time.Time) (*Stretch, error) {
	q := Query{Shards: []string{c.Shard}, Selection: query.Selection{Cluster: c.Name}}
	line, err := s.Timeline(ctx, q)
	i := slices.IndexFunc(line.Items, func(s availability.Segment) bool { return !at.Before(s.From) && at.Before(s.To) })
	if err != nil || i < 0 {
		return nil, err
	}
	stretch := &Stretch{Segment: line.Items[i], Ongoing: line.Items[i].To.Equal(line.To)}
	if i > 0 {
		stretch.Previous = line.Items[i-1].From
	}
	if i+1 < len(line.Items) {
		stretch.Next = line.Items[i+1].From
	}
	return stretch, s.read(ctx, q, func(_ string, v *sqlstore.View) { stretch.explain(v, c.Name, at) })
}

func (s *Stretch) explain(v *sqlstore.View, cluster string, at time.Time) {
	c := v.Cluster(cluster, at)
	if c == nil || s.Phase == availability.HubGap {
		return
	}
	why := c.Condition(events.ConditionReady)
	if s.Phase == availability.Maintenance {
		why = c.Why()
	}
	s.Reason, s.Message = why.Reason, why.Message
	saw, backfilled := map[availability.Phase]events.Status{availability.Down: events.False, availability.CutOff: events.True}[s.Phase]
	if s.Backfill = backfilled && c.Silent(); !s.Backfill {
		return
	}
	for e := range v.Backfills(cluster, at) {
		if e.To.After(at) && e.Status == saw {
			s.Reason, s.Message = e.Reason, e.Message
			return
		}
	}
}
