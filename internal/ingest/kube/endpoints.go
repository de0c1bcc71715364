package kube

import (
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

const serviceLabel = "kubernetes.io/service-name"

func endpointSlice(data []byte) ([]events.Payload, error) {
	var in struct {
		Metadata    metadata          `json:"metadata"`
		AddressType string            `json:"addressType"`
		Ports       []events.Port     `json:"ports"`
		Endpoints   []events.Endpoint `json:"endpoints"`
	}
	if err := decode(data, &in); err != nil {
		return nil, err
	}
	return []events.Payload{&events.Slice{
		Namespace:   in.Metadata.namespace(),
		Name:        in.Metadata.Name,
		Service:     in.Metadata.Labels[serviceLabel],
		AddressType: in.AddressType,
		Ports:       in.Ports,
		Endpoints:   in.Endpoints,
	}}, nil
}

type legacyAddress struct {
	IP        string            `json:"ip"`
	Hostname  string            `json:"hostname"`
	NodeName  *string           `json:"nodeName"`
	TargetRef *events.TargetRef `json:"targetRef"`
}

// legacyEndpoints pools the subsets and their ports in one slice. A slice for each subset would
// outlive its subset, since the next version of the object does not say how many there were.
func legacyEndpoints(data []byte) ([]events.Payload, error) {
	var in struct {
		Metadata metadata `json:"metadata"`
		Subsets  []struct {
			Addresses         []legacyAddress `json:"addresses"`
			NotReadyAddresses []legacyAddress `json:"notReadyAddresses"`
			Ports             []events.Port   `json:"ports"`
		} `json:"subsets"`
	}
	if err := decode(data, &in); err != nil {
		return nil, err
	}
	slice := &events.Slice{Namespace: in.Metadata.namespace(), Name: in.Metadata.Name}
	if !strings.Contains(slice.Name, ".") { // no Service has such a name, but leader-election locks do
		slice.Service = slice.Name
	}
	pooled := map[events.Port]bool{}
	for _, subset := range in.Subsets {
		slice.Endpoints = appendAddresses(slice.Endpoints, subset.NotReadyAddresses, false)
		slice.Endpoints = appendAddresses(slice.Endpoints, subset.Addresses, true)
		for _, port := range subset.Ports {
			if !pooled[port] {
				pooled[port] = true
				slice.Ports = append(slice.Ports, port)
			}
		}
	}
	return []events.Payload{slice}, nil
}

func appendAddresses(list []events.Endpoint, addresses []legacyAddress, ready bool) []events.Endpoint {
	for _, a := range addresses {
		list = append(list, events.Endpoint{
			Addresses:  []string{a.IP},
			Hostname:   a.Hostname,
			Conditions: events.EndpointConditions{Ready: &ready},
			TargetRef:  a.TargetRef,
			NodeName:   a.NodeName,
		})
	}
	return list
}
