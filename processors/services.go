package processors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/endpoints"
)

// maxEndpoints bounds a cluster's endpoints, and also its slices, since a slice may be empty.
const maxEndpoints = 200_000

// namespaced names a slice or a service within a cluster.
type namespaced struct{ Namespace, Name string }

func sortedNames[V any](m map[namespaced]V) []namespaced {
	return slices.SortedFunc(maps.Keys(m), func(a, b namespaced) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// services holds one cluster's services, and knows which of them each slice belongs to. A slice
// that belongs to none is not kept.
type services struct {
	unions    map[namespaced]*endpoints.Service
	slices    map[namespaced]placement
	endpoints int
}

type placement struct {
	service   string
	endpoints int
	written   uint64 // log sequence
}

func newServices() *services {
	return &services{unions: map[namespaced]*endpoints.Service{}, slices: map[namespaced]placement{}}
}

// admit refuses a slice that would take the cluster past its limit. The receiver may be nil: no
// single entry holds that many endpoints.
func (s *services) admit(key namespaced, count int) error {
	if s == nil {
		return nil
	}
	old, known := s.slices[key]
	switch {
	case s.endpoints-old.endpoints+count > maxEndpoints:
		return &events.FieldError{Field: "endpoints", Problem: fmt.Sprintf("is over the limit of %d endpoints for a cluster", maxEndpoints)}
	case !known && len(s.slices) >= maxEndpoints:
		return &events.FieldError{Field: "slice", Problem: fmt.Sprintf("is over the limit of %d slices for a cluster", maxEndpoints)}
	}
	return nil
}

func (s *services) put(key namespaced, service string, slice *endpoints.Slice, seq uint64) (details []events.Event) {
	if old, known := s.slices[key]; known && old.service != service {
		details = s.delete(key)
	}
	s.place(key, placement{service: service, endpoints: slice.Len(), written: seq})
	name := namespaced{key.Namespace, service}
	union, existed := s.unions[name]
	if !existed {
		union = &endpoints.Service{}
		s.unions[name] = union
	}
	if delta := union.Put(slice, seq); !existed || !delta.Empty() {
		details = appendEndpoints(details, name, union, delta)
	}
	return details
}

func (s *services) place(key namespaced, p placement) {
	s.endpoints += p.endpoints - s.slices[key].endpoints
	s.slices[key] = p
}

// delete removes slices, and gives one change for each service that they leave different.
func (s *services) delete(keys ...namespaced) (details []events.Event) {
	gone := map[namespaced][]string{}
	for _, key := range keys {
		if old, known := s.slices[key]; known {
			name := namespaced{key.Namespace, old.service}
			gone[name] = append(gone[name], key.Name)
			s.endpoints -= old.endpoints
			delete(s.slices, key)
		}
	}
	for _, name := range sortedNames(gone) {
		union := s.unions[name]
		if delta := union.Delete(gone[name]...); union.Slices() == 0 || !delta.Empty() {
			details = appendEndpoints(details, name, union, delta)
		}
		if union.Slices() == 0 {
			delete(s.unions, name)
		}
	}
	return details
}

// sweep deletes the slices that were last written before a log sequence.
func (s *services) sweep(before uint64) []events.Event {
	var stale []namespaced
	for key, p := range s.slices {
		if p.written < before {
			stale = append(stale, key)
		}
	}
	return s.delete(stale...)
}

// appendCurrent appends every service, with all its endpoints as added.
func (s *services) appendCurrent(details []events.Event) []events.Event {
	for _, name := range sortedNames(s.unions) {
		details = appendEndpoints(details, name, s.unions[name], endpoints.Delta{Added: s.unions[name].List()})
	}
	return details
}

// maxPartSize is the estimated size at which an endpoints event is split. An endpoint is never
// split, and the largest possible is estimated at less than this.
const maxPartSize = 768 << 10

// appendEndpoints appends a change to a service, in as many parts as it needs.
func appendEndpoints(details []events.Event, name namespaced, union *endpoints.Service, delta endpoints.Delta) []events.Event {
	for {
		room := maxPartSize
		e := &events.EndpointsEvent{
			Header:    events.Header{Type: events.TypeEndpoints},
			Namespace: name.Namespace, Service: name.Name, Backends: union.Backends(), Hash: union.Digest(),
		}
		e.Added, e.Updated, e.Removed = takeFitting(&delta.Added, &room), takeFitting(&delta.Updated, &room), takeFitting(&delta.Removed, &room)
		e.More = !delta.Empty()
		e.Deleted = !e.More && union.Slices() == 0
		if details = append(details, e); !e.More {
			return details
		}
	}
}

// takeFitting takes endpoints off the front of a list while there is room. An empty part takes any one.
func takeFitting(list *[]events.Endpoint, room *int) []events.Endpoint {
	n := 0
	for ; n < len(*list); n++ {
		size := estimateSize(&(*list)[n])
		if size > *room && *room < maxPartSize {
			break
		}
		*room -= size
	}
	if n == 0 {
		return []events.Endpoint{}
	}
	taken := (*list)[:n:n]
	*list = (*list)[n:]
	return taken
}

// estimateSize is at least an endpoint's size in either encoding. Its text holds no control
// characters, so escaping can at most double it.
func estimateSize(e *events.Endpoint) int {
	const perEndpoint, perAddress, perPort = 256, 4, 64 // names of fields, and punctuation
	text := len(e.Hostname)
	for _, address := range e.Addresses {
		text += len(address)
	}
	for _, optional := range [...]*string{e.NodeName, e.Zone} {
		if optional != nil {
			text += len(*optional)
		}
	}
	if t := e.TargetRef; t != nil {
		text += len(t.APIVersion) + len(t.Kind) + len(t.Namespace) + len(t.Name) + len(t.UID) + len(t.FieldPath)
	}
	for _, p := range e.Ports {
		text += len(p.Name) + len(p.Protocol) + len(p.AppProtocol)
	}
	return perEndpoint + perAddress*len(e.Addresses) + perPort*len(e.Ports) + 2*text
}
