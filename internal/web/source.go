package web

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/projections/live"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
)

// site is a cluster at one instant. One of the past has only its name and labels.
type site struct {
	*live.Cluster
	Shard string
	State state
}

// present yields the same clusters each time, by shard and name, without copying them.
func (s *server) present() iter.Seq[site] {
	fleets := make([]*live.Fleet, len(s.Shards))
	for i, shard := range s.Shards {
		fleets[i] = shard.Fleet()
	}
	return func(yield func(site) bool) {
		for i, fleet := range fleets {
			for c := range fleet.Clusters() {
				if !yield(site{c, s.Shards[i].Name, stateFrom(c.Conditions)}) {
					return
				}
			}
		}
	}
}

// surveyLife is how long a survey of the past is kept for paging and grouping.
const surveyLife = time.Minute

// lastSurvey keeps the past that was last asked for. Its lock also lets only one survey run at a time.
type lastSurvey struct {
	sync.Mutex
	at    time.Time
	meta  api.Meta
	sites []site
}

func (s *server) past(ctx context.Context, at time.Time) (iter.Seq[site], api.Meta, error) {
	last := &s.survey
	last.Lock()
	defer last.Unlock()
	if last.at.Equal(at) {
		return slices.Values(last.sites), last.meta, nil
	}
	var sites []site
	meta, err := s.API.Survey(ctx, api.Query{At: at}, func(shard string, item sqlstore.Item) {
		sites = append(sites, site{&live.Cluster{Name: item.Cluster, Labels: sorted(item.Labels())}, shard, stateOf(item.Phase, item.Healthy)})
	})
	if err == nil && meta.Time.After(at) { // no later event can change it
		last.at, last.meta, last.sites = at, meta, sites
		time.AfterFunc(surveyLife, func() { last.forget(at) })
	}
	return slices.Values(sites), meta, err
}

func (l *lastSurvey) forget(at time.Time) {
	l.Lock()
	defer l.Unlock()
	if l.at.Equal(at) {
		l.at, l.sites = time.Time{}, nil
	}
}

func sorted(set map[string]string) live.Labels {
	list := make(live.Labels, 0, len(set))
	for _, key := range slices.Sorted(maps.Keys(set)) {
		list = append(list, live.Label{Key: key, Value: set[key]})
	}
	return list
}

// read calls use with the history of each shard.
func (s *server) read(ctx context.Context, use func(shard string, v *sqlstore.View)) error {
	ctx, cancel := context.WithTimeout(ctx, extraTimeout)
	defer cancel()
	for _, shard := range s.Shards {
		if err := s.DB.Read(ctx, shard.Name, func(v *sqlstore.View) error {
			use(shard.Name, v)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// latest yields a cluster's items of one type, as they were at a time.
func latest[E events.Event](v *sqlstore.View, kind events.EventType, cluster string, at time.Time) iter.Seq[E] {
	return func(yield func(E) bool) {
		for e := range v.Latest(kind, cluster, at) {
			if !yield(e.(E)) {
				return
			}
		}
	}
}

// disruption is a group in which mass silence holds.
type disruption struct {
	*events.GroupEvent
	Shard string
}

// disruptions returns those at a time, the largest first.
func (s *server) disruptions(ctx context.Context, at time.Time) (list []disruption, err error) {
	add := func(shard string, g *events.GroupEvent) {
		if g.Condition(events.ConditionDisrupted).Status == events.True {
			list = append(list, disruption{g, shard})
		}
	}
	if at.IsZero() {
		for _, shard := range s.Shards {
			for _, g := range shard.Fleet().Groups() {
				add(shard.Name, g.GroupEvent)
			}
		}
	} else {
		err = s.read(ctx, func(shard string, v *sqlstore.View) {
			for g := range latest[*events.GroupEvent](v, events.TypeGroup, "", at) {
				add(shard, g)
			}
		})
	}
	slices.SortStableFunc(list, func(a, b disruption) int { return b.Clusters - a.Clusters })
	return list, err
}
