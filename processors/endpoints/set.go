package endpoints

import (
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// Set holds at most one endpoint of each identity. The zero Set is empty and ready to use.
type Set struct {
	items []events.Endpoint
	index map[Identity]int
}

// NewSet returns a set of the endpoints. Of two with one identity the later wins.
func NewSet(list ...events.Endpoint) *Set {
	s := sized(len(list))
	s.Insert(list...)
	return s
}

func sized(n int) *Set {
	return &Set{items: make([]events.Endpoint, 0, n), index: make(map[Identity]int, n)}
}

// Insert adds the endpoints, each in place of any with its identity.
func (s *Set) Insert(list ...events.Endpoint) {
	if s.index == nil {
		s.index = map[Identity]int{}
	}
	for _, e := range list {
		id := Identify(e)
		if i, ok := s.index[id]; ok {
			s.items[i] = e
			continue
		}
		s.index[id] = len(s.items)
		s.items = append(s.items, e)
	}
}

// Delete removes whatever has the identity of one of the endpoints.
func (s *Set) Delete(list ...events.Endpoint) {
	for _, e := range list {
		id := Identify(e)
		i, ok := s.index[id]
		if !ok {
			continue
		}
		last := len(s.items) - 1
		s.items[i] = s.items[last]
		s.index[Identify(s.items[i])] = i
		s.items = slices.Delete(s.items, last, last+1)
		delete(s.index, id)
	}
}

// Has reports whether the set holds an endpoint with the identity of e.
func (s *Set) Has(e events.Endpoint) bool { return s.find(Identify(e)) != nil }

// Get returns the endpoint that has the identity of e.
func (s *Set) Get(e events.Endpoint) (events.Endpoint, bool) {
	if held := s.find(Identify(e)); held != nil {
		return *held, true
	}
	return events.Endpoint{}, false
}

func (s *Set) find(id Identity) *events.Endpoint {
	if i, ok := s.index[id]; ok {
		return &s.items[i]
	}
	return nil
}

// Pop removes and returns one endpoint. Which one depends only on the calls made so far.
func (s *Set) Pop() (events.Endpoint, bool) {
	if len(s.items) == 0 {
		return events.Endpoint{}, false
	}
	e := s.items[len(s.items)-1]
	s.Delete(e)
	return e, true
}

// Len returns the number of endpoints.
func (s *Set) Len() int { return len(s.items) }

// List returns the endpoints in the order of Compare.
func (s *Set) List() []events.Endpoint {
	list := slices.Clone(s.items)
	slices.SortFunc(list, Compare)
	return list
}

// Delta is the difference between two sets. Each list is in the order of Compare.
type Delta struct {
	// Added and Updated hold endpoints as they are now, and Removed as they were.
	Added, Updated, Removed []events.Endpoint
}

// Empty reports whether nothing differs.
func (d Delta) Empty() bool { return len(d.Added)+len(d.Updated)+len(d.Removed) == 0 }

func (d Delta) sort() {
	slices.SortFunc(d.Added, Compare)
	slices.SortFunc(d.Updated, Compare)
	slices.SortFunc(d.Removed, Compare)
}

// Diff compares two sets. An endpoint in both is updated if its node, zone, ports, one of its
// conditions, or its target apart from the resourceVersion differs.
func Diff(before, after *Set) Delta {
	var d Delta
	for i := range after.items {
		e := &after.items[i]
		if old := before.find(Identify(*e)); old == nil {
			d.Added = append(d.Added, *e)
		} else if !unchanged(old, e) {
			d.Updated = append(d.Updated, *e)
		}
	}
	if kept := after.Len() - len(d.Added); kept < before.Len() {
		for _, e := range before.items {
			if !after.Has(e) {
				d.Removed = append(d.Removed, e)
			}
		}
	}
	d.sort()
	return d
}

func unchanged(a, b *events.Endpoint) bool { return sameState(a, b) && slices.Equal(a.Ports, b.Ports) }
