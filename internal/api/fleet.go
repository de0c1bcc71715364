package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
)

// The methods in this file have no path. They give a Go caller, such as the web page, values in place of JSON.

// pastLife is how long the fleets of a past time are kept, for paging and grouping.
const pastLife = time.Minute

// Fleets is the clusters and groups of every shard at one instant.
type Fleets struct {
	// Meta is set for the past.
	Meta
	Of []*query.Fleet
}

// lastPast keeps the past that was last asked for. Its lock also lets only one be read at a time.
type lastPast struct {
	sync.Mutex
	at     time.Time
	fleets Fleets
}

// Shards returns the shards that the hub serves.
func (s *Server) Shards() []Shard { return s.cfg.Shards }

// Fleets returns the present from memory if at is zero, and else the past as sqlstore.View.Fleet has it.
func (s *Server) Fleets(ctx context.Context, cluster string, at time.Time) (fleets Fleets, err error) {
	if at.IsZero() {
		for _, shard := range s.cfg.Shards {
			fleets.Of = append(fleets.Of, shard.Fleet())
		}
		return fleets, nil
	}
	if cluster != "" {
		return s.readFleets(ctx, cluster, at)
	}
	s.past.Lock()
	defer s.past.Unlock()
	if s.past.at.Equal(at) {
		return s.past.fleets, nil
	}
	if fleets, err = s.readFleets(ctx, "", at); err == nil && fleets.Time.After(at) { // no later event can change it
		s.past.at, s.past.fleets = at, fleets
		time.AfterFunc(pastLife, func() { s.past.forget(at) })
	}
	return fleets, err
}

func (s *Server) readFleets(ctx context.Context, cluster string, at time.Time) (fleets Fleets, err error) {
	if fleets.Meta, err = s.statusAt(ctx, Query{At: at}); err == nil {
		err = s.read(ctx, Query{}, func(_ string, v *sqlstore.View) { fleets.Of = append(fleets.Of, v.Fleet(cluster, at)) })
	}
	return fleets, err
}

func (l *lastPast) forget(at time.Time) {
	l.Lock()
	defer l.Unlock()
	if l.at.Equal(at) {
		l.at, l.fleets = time.Time{}, Fleets{}
	}
}

// Complete adds to a few clusters of Fleets what only history knows: all of a cluster of the past,
// and when an undated phase of the present began, since that may have been before the hub started.
func (s *Server) Complete(ctx context.Context, clusters []*query.Cluster, at time.Time) error {
	return s.read(ctx, Query{}, func(shard string, v *sqlstore.View) {
		for i, c := range clusters {
			if c.Shard != shard || at.IsZero() && !c.Phase.Undated() {
				continue
			}
			if held := v.Cluster(c.Name, at); held != nil && (!at.IsZero() || held.Phase == c.Phase && !held.Time.Before(c.Time)) {
				clusters[i] = held
			}
		}
	})
}

// Contents visits the objects, services and capacity that a cluster had. A service has only its counts.
func (s *Server) Contents(ctx context.Context, c *query.Cluster, at time.Time, visit func(events.Event)) error {
	return s.read(ctx, Query{Shards: []string{c.Shard}}, func(_ string, v *sqlstore.View) {
		for _, kind := range []events.EventType{events.TypeObject, events.TypeEndpoints, events.TypeCapacity} {
			for e := range v.Latest(sqlstore.StateQuery{Type: kind, At: at, Selection: query.Selection{Cluster: c.Name}, NoEndpoints: true}) {
				visit(e)
			}
		}
	})
}

// Transitions returns the last q.Limit up to q.At, the newest first.
func (s *Server) Transitions(ctx context.Context, q Query) (list []sqlstore.Transition, err error) {
	err = s.read(ctx, q, func(_ string, v *sqlstore.View) {
		enough := len(list) + q.Limit
		for t := range v.Transitions(q.Selection, q.At) {
			if list = append(list, t); len(list) == enough {
				break
			}
		}
	})
	slices.SortStableFunc(list, func(a, b sqlstore.Transition) int { return b.Time.Compare(a.Time) })
	return list[:min(len(list), q.Limit)], err
}

// Oldest returns the first time whose state a shard's history holds, or zero.
func (s *Server) Oldest(ctx context.Context, shard string) (time.Time, error) {
	extent, err := s.cfg.DB.Extent(ctx, shard)
	return extent.Oldest, err
}
