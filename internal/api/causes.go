package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/causes"
	"github.com/fleetstream/fleetstream/internal/query/rollout"
)

// Causes is what is wrong with a fleet.
type Causes struct {
	Meta
	At    time.Time      `json:"at,omitzero"`
	Items []causes.Cause `json:"items"`
}

// Causes returns those at q.At, or with q.From those that began from then to q.At. If q.Cause
// names one, it returns that with its clusters.
func (s *Server) Causes(ctx context.Context, q Query) (answer Causes, err error) {
	q.To = q.At
	if answer.Meta, err = s.statusAt(ctx, q); err == nil && !q.From.IsZero() {
		_, err = s.statusOver(ctx, q)
	}
	if err != nil {
		return answer, err
	}
	if !q.At.IsZero() {
		answer.At = query.Earlier(q.At, answer.Time)
	}
	survey := &causes.Survey{Selection: q.Selection, Since: q.From}
	if err := s.read(ctx, q, func(shard string, v *sqlstore.View) { s.survey(survey, shard, v, q) }); err != nil {
		return answer, err
	}
	survey.Now = cmp.Or(answer.At, answer.Time)
	shared := survey.Shared()
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		v.Everywhere(shared, q.At, func(e events.Event) { survey.Take(shard, e) })
		if !q.From.IsZero() {
			v.Everywhere(shared, q.From.Add(-time.Millisecond), func(e events.Event) { survey.Recall(shard, e.(*events.ObjectEvent)) })
		}
	})
	answer.Items = causes.Narrow(survey.Causes(), q.Cause)
	return answer, err
}

// survey gives it one shard: the state at the first time that is asked about, and the events from then on.
func (s *Server) survey(survey *causes.Survey, shard string, v *sqlstore.View, q Query) {
	start := q.At
	if !q.From.IsZero() {
		start = q.From.Add(-time.Millisecond)
	}
	for _, c := range s.clustersAt(shard, v, start) {
		if survey.Put(c); !q.From.IsZero() || q.Picks(c.Name, &c.Labels) {
			surveyItems(survey, c, v, start)
		}
	}
	if q.From.IsZero() {
		return
	}
	v.Events(start, q.At, []events.EventType{events.TypeHealth, events.TypeObject, events.TypeEndpoints}, func(e events.Event) {
		survey.Take(shard, e)
		if health, ok := e.(*events.HealthEvent); ok { // what shows now may have begun before the start
			surveyItems(survey, query.ClusterOf(shard, health), v, health.Time)
		}
	})
}

// clustersAt takes the present from memory, which is far quicker, unless that is behind the view.
func (s *Server) clustersAt(shard string, v *sqlstore.View, at time.Time) (list []*query.Cluster) {
	if fleet := s.shard(shard).Fleet(); at.IsZero() && fleet.Cursor.Seq >= v.Extent().Cursor.Seq {
		return slices.Collect(fleet.Clusters())
	}
	for e := range v.Latest(sqlstore.StateQuery{Type: events.TypeHealth, At: at}) {
		list = append(list, query.ClusterOf(shard, e.(*events.HealthEvent)))
	}
	return list
}

// surveyItems gives it the objects and services of a cluster's failing kinds.
func surveyItems(survey *causes.Survey, c *query.Cluster, v *sqlstore.View, at time.Time) {
	for _, f := range slices.DeleteFunc(c.Faults(), func(f query.Fault) bool { return !f.InItem() }) {
		asked := sqlstore.StateQuery{Type: events.TypeObject, At: at, Selection: query.Selection{Cluster: c.Name, Kind: f.Kind}, NoEndpoints: true}
		if f.Condition == events.ConditionEndpointsReady {
			asked.Type, asked.Kind = events.TypeEndpoints, ""
		}
		for e := range v.Latest(asked) {
			if causes.AtFault(e) && e.Head().Time.After(f.Since.Add(time.Second)) {
				survey.Take(c.Shard, firstAtFault(v, e, at))
			}
			survey.Take(c.Shard, e)
		}
	}
}

// firstAtFault returns the event with which an item's present fault began.
func firstAtFault(v *sqlstore.View, latest events.Event, at time.Time) events.Event {
	for _, earlier := range v.Before(query.KeyOf(latest), at) {
		if !causes.AtFault(earlier) {
			break
		}
		latest = earlier
	}
	return latest
}

// Revisions is how far each object's revisions have spread.
type Revisions struct {
	Meta
	At    time.Time       `json:"at,omitzero"`
	Items []rollout.Share `json:"items"`
}

// Revisions counts the objects that q picks at q.At, by name, revision and verdict.
func (s *Server) Revisions(ctx context.Context, q Query) (answer Revisions, err error) {
	if answer.Meta, err = s.statusAt(ctx, q); err != nil {
		return answer, err
	}
	if !q.At.IsZero() {
		answer.At = query.Earlier(q.At, answer.Time)
	}
	var spread rollout.Spread
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		silent := map[string]bool{}
		for _, c := range s.clustersAt(shard, v, q.At) {
			silent[c.Name] = c.Silent()
		}
		for e := range v.Latest(sqlstore.StateQuery{Type: events.TypeObject, At: q.At, Selection: q.Selection}) {
			spread.Add(e.(*events.ObjectEvent), silent[e.Head().Cluster])
		}
	})
	answer.Items = spread.Shares()
	return answer, err
}
