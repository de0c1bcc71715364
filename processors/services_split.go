package processors

import (
	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/endpoints"
)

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
	text := textOf(e)
	for _, p := range e.Ports {
		text += len(p.Name) + len(p.Protocol) + len(p.AppProtocol)
	}
	return perEndpoint + perAddress*len(e.Addresses) + perPort*len(e.Ports) + 2*text
}

// textOf counts the bytes of an endpoint's text, its ports aside.
func textOf(e *events.Endpoint) int {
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
	return text
}
