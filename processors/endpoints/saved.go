package endpoints

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// SavedSlice is a slice as a Service holds it, as plain data.
type SavedSlice struct {
	Name      string
	Ports     []events.Port
	Endpoints []SavedEndpoint
}

// SavedEndpoint is an endpoint with the version at which it appeared or last changed in its slice.
type SavedEndpoint struct {
	Endpoint events.Endpoint
	Changed  uint64
}

// Save returns all that Load needs, in a fixed order.
func (s *Service) Save() []SavedSlice {
	changed := map[*events.Endpoint]uint64{}
	for _, m := range s.members {
		for _, c := range m.copies {
			changed[c.endpoint] = c.changed
		}
	}
	var saved []SavedSlice
	for _, name := range slices.Sorted(maps.Keys(s.slices)) {
		slice := s.slices[name]
		list := make([]SavedEndpoint, slice.Len())
		for i, e := range slice.set.items {
			list[i] = SavedEndpoint{e, changed[&slice.set.items[i]]}
		}
		slices.SortFunc(list, func(a, b SavedEndpoint) int { return Compare(a.Endpoint, b.Endpoint) })
		saved = append(saved, SavedSlice{name, slice.ports, list})
	}
	return saved
}

// Load returns a service that behaves as the one that was saved.
func Load(saved []SavedSlice) *Service {
	s := &Service{}
	var touched []Identity
	for _, from := range saved {
		list := make([]events.Endpoint, len(from.Endpoints))
		for i, e := range from.Endpoints {
			list[i] = e.Endpoint
		}
		slice := NewSlice(from.Name, from.Ports, list)
		s.swap(slice)
		for i := range slice.set.items {
			e := &slice.set.items[i]
			m := s.member(Identify(*e))
			if m.copies = append(m.copies, sliceCopy{slice, e, from.Endpoints[i].Changed}); len(m.copies) == 1 {
				touched = append(touched, Identify(*e))
			}
		}
	}
	for _, m := range s.members {
		slices.SortStableFunc(m.copies, func(a, b sliceCopy) int { return cmp.Compare(a.changed, b.changed) })
	}
	s.elect(touched)
	return s
}
