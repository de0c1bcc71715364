package events

// Endpoint is one backend address set, in the shape of discovery/v1. Its identity is its sorted
// addresses and its hostname.
type Endpoint struct {
	Addresses  []string           `json:"addresses"`
	Hostname   string             `json:"hostname,omitempty"`
	Conditions EndpointConditions `json:"conditions,omitzero"`
	TargetRef  *TargetRef         `json:"targetRef,omitempty"`
	NodeName   *string            `json:"nodeName,omitempty"`
	Zone       *string            `json:"zone,omitempty"`
	// Ports is set in status events only, where it pools the ports of every slice that holds the endpoint.
	Ports []Port `json:"ports,omitempty"`
}

// EndpointConditions may be unset in an entry. In a status event all three are set.
type EndpointConditions struct {
	Ready       *bool `json:"ready,omitempty"`
	Serving     *bool `json:"serving,omitempty"`
	Terminating *bool `json:"terminating,omitempty"`
}

// TargetRef names the object behind an endpoint, usually a pod.
type TargetRef struct {
	APIVersion      string `json:"apiVersion,omitempty"`
	Kind            string `json:"kind,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	UID             string `json:"uid,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	FieldPath       string `json:"fieldPath,omitempty"`
}

// Port is a port of an endpoint slice. A Port of 0 is unset.
type Port struct {
	Name        string `json:"name,omitempty"`
	Port        int32  `json:"port,omitempty"`
	Protocol    string `json:"protocol,omitempty"`
	AppProtocol string `json:"appProtocol,omitempty"`
}

// Backends counts the targets of a service. A dual-stack pod counts once.
type Backends struct {
	Total       int `json:"total"`
	Ready       int `json:"ready"`
	Serving     int `json:"serving"`
	Terminating int `json:"terminating"`
}
