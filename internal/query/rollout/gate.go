// Package rollout judges whether enough clusters have reached a goal. It reads no clock.
package rollout

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
)

// Gate follows the clusters that its goals are about.
type Gate struct {
	Selector labels.Selector
	// Cluster, if set, is the only one that counts.
	Cluster string
	Goals   []Goal
	Min     Quorum

	shards map[string]map[string]*cluster
	tally  *Tally
}

type cluster struct {
	health *events.HealthEvent
	// objects are those that a goal names.
	objects []*events.ObjectEvent
}

// Types returns the types of event that the gate needs.
func (g *Gate) Types() []events.EventType {
	if slices.ContainsFunc(g.Goals, Goal.isObject) {
		return []events.EventType{events.TypeHealth, events.TypeObject}
	}
	return []events.EventType{events.TypeHealth}
}

// Take applies a batch of one shard. Its first must hold whole state.
func (g *Gate) Take(shard string, batch events.Batch) {
	if g.shards == nil {
		g.shards = map[string]map[string]*cluster{}
	}
	if batch.Reset {
		g.shards[shard] = map[string]*cluster{}
	}
	clusters := g.shards[shard]
	named := func(name string) *cluster {
		if clusters[name] == nil {
			clusters[name] = new(cluster)
		}
		return clusters[name]
	}
	for _, e := range batch.Events {
		switch e := e.(type) {
		case *events.HealthEvent:
			if named(e.Cluster).health = e; e.Deleted {
				delete(clusters, e.Cluster)
			}
		case *events.ObjectEvent:
			if slices.ContainsFunc(g.Goals, func(goal Goal) bool { return goal.names(e) }) {
				named(e.Cluster).put(e)
			}
		}
	}
	g.tally = nil
}

func (c *cluster) put(e *events.ObjectEvent) {
	c.objects = slices.DeleteFunc(c.objects, func(o *events.ObjectEvent) bool {
		return o.Group == e.Group && o.Kind == e.Kind && o.Namespace == e.Namespace && o.Name == e.Name
	})
	if !e.Deleted {
		c.objects = append(c.objects, e)
	}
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
	for _, clusters := range g.shards {
		for name, c := range clusters {
			if c.health == nil || g.Cluster != "" && name != g.Cluster || !g.Selector.Matches(labels.Set(c.health.Labels)) {
				continue
			}
			if t.Clusters++; g.lacks(c) != "" {
				t.Pending = append(t.Pending, Pending{name, g.lacks(c)})
			}
		}
	}
	slices.SortFunc(t.Pending, func(a, b Pending) int { return cmp.Compare(a.Cluster, b.Cluster) })
	t.Met, t.Needed = t.Clusters-len(t.Pending), g.Min.of(t.Clusters)
	t.Passed, g.tally = t.Clusters > 0 && t.Met >= t.Needed, &t
	return t
}

func (g *Gate) lacks(c *cluster) string {
	for _, goal := range g.Goals {
		if why := goal.lacks(c); why != "" {
			return why
		}
	}
	return ""
}
