// Package rollout judges whether enough clusters have reached a goal. It reads no clock.
package rollout

import (
	"cmp"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Gate follows the clusters that its goals are about.
type Gate struct {
	query.Selection
	Goals []Goal
	Min   Quorum

	shards map[string]query.State
	tally  *Tally
}

// Needs returns the types of event that the gate needs.
func (g *Gate) Needs() []events.EventType {
	if slices.ContainsFunc(g.Goals, Goal.isObject) {
		return []events.EventType{events.TypeHealth, events.TypeObject}
	}
	return []events.EventType{events.TypeHealth}
}

// Take applies a batch of one shard. Its first must hold whole state.
func (g *Gate) Take(shard string, batch events.Batch) {
	if g.shards == nil {
		g.shards = map[string]query.State{}
	}
	if batch.Reset {
		g.shards[shard] = query.State{}
	}
	for _, e := range batch.Events {
		if e.Head().Type == events.TypeHealth || slices.ContainsFunc(g.Goals, func(goal Goal) bool { return goal.names(e) }) {
			g.shards[shard].Apply(e)
		}
	}
	g.tally = nil
}

// Tally is how a gate stands.
type Tally struct {
	// Passed is never true of no clusters.
	Passed   bool `json:"passed"`
	Clusters int  `json:"clusters"`
	Met      int  `json:"met"`
	Needed   int  `json:"needed"`
	// Pending is in order of name.
	Pending []Pending `json:"pending"`
}

// Pending is a cluster that has not met a goal.
type Pending struct {
	Cluster string `json:"cluster"`
	Why     string `json:"why"`
}

// Tally counts the matching clusters. It does so again only after a batch.
func (g *Gate) Tally() Tally {
	if g.tally != nil {
		return *g.tally
	}
	t := Tally{Pending: []Pending{}}
	for _, state := range g.shards {
		for name := range state {
			items := slices.SortedFunc(state.Of(name), query.Compare)
			if len(items) == 0 {
				continue
			}
			if health, ok := items[0].(*events.HealthEvent); ok && g.PicksCluster(health) {
				t.add(name, g.lacks(health, items[1:]))
			}
		}
	}
	slices.SortFunc(t.Pending, func(a, b Pending) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Why, b.Why)) })
	t.Met, t.Needed = t.Clusters-len(t.Pending), g.Min.of(t.Clusters)
	t.Passed, g.tally = t.Clusters > 0 && t.Met >= t.Needed, &t
	return t
}

// lacks says how a cluster falls short of the first goal that it has not met, or "".
func (g *Gate) lacks(health *events.HealthEvent, objects []events.Event) (why string) {
	for i := 0; why == "" && i < len(g.Goals); i++ {
		why = g.Goals[i].lacks(health.Conditions, objects)
	}
	return why
}

func (t *Tally) add(cluster, lacks string) {
	if t.Clusters++; lacks != "" {
		t.Pending = append(t.Pending, Pending{cluster, lacks})
	}
}
