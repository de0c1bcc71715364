package api

import (
	"context"
	"maps"
	"mime"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/processors"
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

// Contents visits the objects, services, capacity and spec that a cluster had. A service has only its counts.
func (s *Server) Contents(ctx context.Context, c *query.Cluster, at time.Time, visit func(events.Event)) error {
	return s.read(ctx, Query{Shards: []string{c.Shard}}, func(_ string, v *sqlstore.View) {
		for _, kind := range []events.EventType{events.TypeObject, events.TypeEndpoints, events.TypeCapacity, events.TypeSpec} {
			for e := range v.Latest(sqlstore.StateQuery{Type: kind, At: at, Selection: query.Selection{Cluster: c.Name}, NoEndpoints: true}) {
				visit(e)
			}
		}
	})
}

// LastProbe returns the time of a cluster's last probe as the fold has it now, or zero.
func (s *Server) LastProbe(c *query.Cluster) (at time.Time) {
	_ = s.shard(c.Shard).Inspect(func(f *processors.Fold) { // a fold that is starting knows of none
		if x, _ := f.Explain(c.Name); x.LastProbe != nil {
			at = x.LastProbe.Time
		}
	})
	return at
}

// Windows returns the maintenance windows that a shard had at a time, by name. The present needs no database.
func (s *Server) Windows(ctx context.Context, shard string, at time.Time) (windows []*events.Maintenance, err error) {
	held, seq, err := presentSettings(s.shard(shard), events.EntryMaintenance)
	if err == nil && !at.IsZero() {
		err = s.readThrough(ctx, shard, seq, func(v *sqlstore.View) error {
			_, err := query.Undo(held, events.EntryMaintenance, v.SettingsChangedSince(at))
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		windows = append(windows, held[name].(*events.Maintenance))
	}
	return windows, nil
}

func (s *Server) shard(name string) Shard {
	return s.cfg.Shards[slices.IndexFunc(s.cfg.Shards, func(served Shard) bool { return served.Name == name })]
}

// Download sends a file within the bound on all large answers.
func (s *Server) Download(w http.ResponseWriter, name, contentType string, body []byte) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	s.send(w, http.StatusOK, contentType, body)
}
