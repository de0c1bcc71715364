// Package state turns status events into current state, and finds that state for a subscriber
// who comes late: from the KV bucket, or from a base and what remains of the stream.
package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

// State holds the latest event about everything. Applying a run of events again changes nothing,
// and mends any mixture of the states along that run: each write replaces, and none adds up.
type State struct {
	clusters map[string]*cluster
	groups   map[string]*events.GroupEvent
}

type cluster struct {
	// latest holds all but the services, by Key.
	latest   map[string]events.Event
	services map[string]*service
}

type service struct {
	head      events.EndpointsEvent
	endpoints map[string]events.Endpoint
}

// New returns an empty state.
func New() *State {
	return &State{clusters: map[string]*cluster{}, groups: map[string]*events.GroupEvent{}}
}

// Apply takes in one event.
func (s *State) Apply(e events.Event) {
	switch e := e.(type) {
	case *events.ResetEvent:
		*s = *New()
	case *events.GroupEvent:
		put(s.groups, e.Group, e, e.Deleted)
	case *events.HealthEvent:
		if e.Deleted {
			delete(s.clusters, e.Cluster)
		} else {
			s.cluster(e.Cluster).latest[Key(e)] = e
		}
	case *events.SpecEvent, *events.CapacityEvent:
		s.cluster(e.Head().Cluster).latest[Key(e)] = e
	case *events.ObjectEvent:
		put(s.cluster(e.Cluster).latest, Key(e), events.Event(e), e.Deleted)
	case *events.EndpointsEvent:
		s.cluster(e.Cluster).applyEndpoints(e)
	}
}

func put[V any](m map[string]V, key string, value V, deleted bool) {
	if deleted {
		delete(m, key)
	} else {
		m[key] = value
	}
}

func (s *State) cluster(name string) *cluster {
	c := s.clusters[name]
	if c == nil {
		c = &cluster{latest: map[string]events.Event{}, services: map[string]*service{}}
		s.clusters[name] = c
	}
	return c
}

func (c *cluster) applyEndpoints(e *events.EndpointsEvent) {
	svc := c.services[Key(e)]
	if svc == nil {
		svc = &service{endpoints: map[string]events.Endpoint{}}
	}
	svc.head = *Holding(e)
	for _, endpoint := range e.Removed {
		delete(svc.endpoints, Identity(endpoint))
	}
	for _, endpoint := range slices.Concat(e.Added, e.Updated) {
		svc.endpoints[Identity(endpoint)] = endpoint
	}
	put(c.services, Key(e), svc, e.Deleted)
}

// Holding returns a copy of e that adds these endpoints and does nothing else.
func Holding(e *events.EndpointsEvent, endpoints ...events.Endpoint) *events.EndpointsEvent {
	whole := *e
	whole.Added, whole.Updated, whole.Removed = append([]events.Endpoint{}, endpoints...), []events.Endpoint{}, []events.Endpoint{}
	whole.More = false
	return &whole
}

// Identity returns a text that is equal for two endpoints of status events if they are the same one.
func Identity(e events.Endpoint) string {
	return strings.Join(slices.Sorted(slices.Values(e.Addresses)), "\x01") + "\x00" + e.Hostname
}

// Events returns the state in order of sequence. A service is one event with all its endpoints in Added.
func (s *State) Events() []events.Event {
	all := []events.Event{}
	for _, c := range s.clusters {
		all = slices.AppendSeq(all, maps.Values(c.latest))
		for _, svc := range c.services {
			whole := Holding(&svc.head)
			for _, id := range slices.Sorted(maps.Keys(svc.endpoints)) {
				whole.Added = append(whole.Added, svc.endpoints[id])
			}
			all = append(all, whole)
		}
	}
	for _, g := range s.groups {
		all = append(all, g)
	}
	slices.SortFunc(all, func(a, b events.Event) int { return cmp.Compare(a.Head().Seq, b.Head().Seq) })
	return all
}
