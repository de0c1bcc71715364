package endpoints

import (
	"cmp"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// maxPorts caps the pooled ports of one endpoint, so that it fits in one message.
const maxPorts = 1000

// Slice is one version of an EndpointSlice. It never changes once made.
type Slice struct {
	name  string
	ports []events.Port
	set   *Set
}

// NewSlice makes the endpoints canonical and collects them. Of two with one identity the later wins.
func NewSlice(name string, ports []events.Port, list []events.Endpoint) *Slice {
	s := &Slice{name: name, ports: orderPorts(append([]events.Port(nil), ports...)), set: sized(len(list))}
	for _, e := range list {
		s.set.Insert(Canonical(e))
	}
	return s
}

// Len returns the number of distinct endpoints.
func (s *Slice) Len() int { return s.set.Len() }

func orderPorts(ports []events.Port) []events.Port {
	slices.SortFunc(ports, func(a, b events.Port) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Port, b.Port),
			cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.AppProtocol, b.AppProtocol))
	})
	ports = slices.Compact(ports)
	return ports[:min(len(ports), maxPorts)]
}

// Service is the union of a service's slices. A change costs in proportion to the slice that
// changed, not to the service. The zero Service is empty and ready to use.
//
// Several slices may hold a copy of one identity. The copies pool their ports. Of those with the
// same target, the one that last appeared or changed wins. Between targets a ready one wins, then
// one that is not terminating, then the last.
type Service struct {
	slices  map[string]*Slice
	members map[Identity]*member
	totals  totals
}

// member is one identity of a service.
type member struct {
	copies []sliceCopy // oldest change first
	shown  *events.Endpoint
}

type sliceCopy struct {
	slice    *Slice
	endpoint *events.Endpoint
	changed  uint64
}

// Put adds or replaces a slice, and returns how the union changed. The version tells which copy
// changed last: it must be higher than in any earlier call.
func (s *Service) Put(slice *Slice, version uint64) Delta {
	previous := s.swap(slice)
	portsChanged := previous != nil && !slices.Equal(previous.ports, slice.ports)
	var touched []Identity
	for i := range slice.set.items {
		e := &slice.set.items[i]
		id := Identify(*e)
		if s.member(id).hold(previous, sliceCopy{slice, e, version}) || portsChanged {
			touched = append(touched, id)
		}
	}
	return s.elect(s.release(touched, previous, slice.set))
}

// Delete removes the named slices, and returns how the union changed.
func (s *Service) Delete(names ...string) Delta {
	var touched []Identity
	for _, name := range names {
		touched = s.release(touched, s.slices[name], &Set{})
		delete(s.slices, name)
	}
	return s.elect(touched)
}

// Slices returns the number of slices.
func (s *Service) Slices() int { return len(s.slices) }

// List returns the union, in the order of Compare.
func (s *Service) List() []events.Endpoint {
	list := make([]events.Endpoint, 0, len(s.members))
	for _, m := range s.members {
		list = append(list, *m.shown)
	}
	slices.SortFunc(list, Compare)
	return list
}

// Backends counts the union's targets, and its endpoints that have none. A target is ready, serving
// or terminating if any of its endpoints is, so a dual-stack pod counts once.
func (s *Service) Backends() events.Backends { return s.totals.backends }

// Digest returns Digest(s.List()), in constant time.
func (s *Service) Digest() string { return s.totals.digest.String() }

// swap stores a slice and returns the one that it replaces, if any.
func (s *Service) swap(slice *Slice) *Slice {
	if s.slices == nil {
		s.slices, s.members = map[string]*Slice{}, map[Identity]*member{}
	}
	previous := s.slices[slice.name]
	s.slices[slice.name] = slice
	return previous
}

func (s *Service) member(id Identity) *member {
	m := s.members[id]
	if m == nil {
		m = &member{}
		s.members[id] = m
	}
	return m
}

// release drops the copies of a slice that are not in kept, and adds their identities to touched.
func (s *Service) release(touched []Identity, slice *Slice, kept *Set) []Identity {
	if slice == nil {
		return touched
	}
	for _, e := range slice.set.items {
		if id := Identify(e); kept.find(id) == nil {
			m := s.members[id]
			m.copies = slices.DeleteFunc(m.copies, func(c sliceCopy) bool { return c.slice == slice })
			touched = append(touched, id)
		}
	}
	return touched
}

// elect settles what each touched identity shows. One that is listed twice counts once.
func (s *Service) elect(touched []Identity) Delta {
	var d Delta
	for _, id := range touched {
		m := s.members[id]
		if m == nil {
			continue
		}
		next := m.winner()
		switch {
		case next == nil:
			d.Removed = append(d.Removed, *m.shown)
			delete(s.members, id)
		case m.shown == nil:
			d.Added = append(d.Added, *next)
		case unchanged(m.shown, next):
			continue
		default:
			d.Updated = append(d.Updated, *next)
		}
		s.totals.count(m.shown, -1)
		s.totals.count(next, +1)
		m.shown = next
	}
	d.sort()
	return d
}

// hold takes a copy in place of the one from the previous version of its slice, and reports
// whether it appeared or changed.
func (m *member) hold(previous *Slice, next sliceCopy) bool {
	if i := slices.IndexFunc(m.copies, func(c sliceCopy) bool { return c.slice == previous }); i >= 0 {
		if old := &m.copies[i]; sameState(old.endpoint, next.endpoint) {
			old.slice, old.endpoint = next.slice, next.endpoint
			return false
		}
		m.copies = slices.Delete(m.copies, i, i+1)
	}
	m.copies = append(m.copies, next)
	return true
}

func (m *member) winner() *events.Endpoint {
	var best *events.Endpoint
	seen := map[target]bool{}
	for _, c := range slices.Backward(m.copies) {
		if t := targetOf(c.endpoint); !seen[t] {
			seen[t] = true
			if best == nil || fitness(c.endpoint) > fitness(best) {
				best = c.endpoint
			}
		}
	}
	if best == nil {
		return nil
	}
	shown := *best
	shown.Ports = m.ports()
	return &shown
}

func fitness(e *events.Endpoint) int {
	return 2*oneIf(*e.Conditions.Ready) + oneIf(!*e.Conditions.Terminating)
}

func (m *member) ports() []events.Port {
	pooled := m.copies[0].slice.ports
	for _, c := range m.copies[1:] {
		if !slices.Equal(pooled, c.slice.ports) {
			pooled = orderPorts(slices.Concat(pooled, c.slice.ports))
		}
	}
	return pooled
}
