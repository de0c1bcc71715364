// Package kube turns Kubernetes objects into the payloads of entries. It works from an object's
// JSON, so it needs no generated types and serves any custom resource.
//
// It copies named fields only. Whatever else an object holds, such as a Secret's data, stays at
// the site, and a node's heartbeat gives the same payloads as the one before it.
package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/judge"
)

// Type is an object's type. The caller supplies it, because the items of an API list have none.
type Type struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Group returns the API group, which is empty for the core one.
func (t Type) Group() string {
	if group, _, found := strings.Cut(t.APIVersion, "/"); found {
		return group
	}
	return ""
}

func (t Type) is(group, kind string) bool {
	return strings.EqualFold(t.Kind, kind) && (t.APIVersion == "" || t.Group() == group)
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Generation  int64             `json:"generation"`
	Labels      map[string]string `json:"labels"`
	Annotations struct {
		Revision string `json:"deployment.kubernetes.io/revision"`
	} `json:"annotations"`
}

// namespace is where kubectl would put a namespaced object.
func (m metadata) namespace() string { return cmp.Or(m.Namespace, "default") }

// Convert returns the payloads that describe an object, not yet validated: a Register for a
// Karmada Cluster, a Slice for an EndpointSlice or Endpoints, a Node and an Object for a Node,
// an Object for anything else that has conditions, and nothing for the rest.
func Convert(t Type, data []byte, rules *judge.Rules) ([]events.Payload, error) {
	switch {
	case t.APIVersion != "" && t.is("cluster.karmada.io", "Cluster"):
		return register(data)
	case t.is("discovery.k8s.io", "EndpointSlice"):
		return endpointSlice(data)
	case t.is("", "Endpoints"):
		return legacyEndpoints(data)
	case t.is("", "Node"):
		return node(data, rules)
	case !hasConditions(data):
		return nil, nil
	}
	object, err := Object(t, data, rules)
	if err != nil {
		return nil, err
	}
	return []events.Payload{object}, nil
}

func register(data []byte) ([]events.Payload, error) {
	var cluster struct {
		Metadata metadata           `json:"metadata"`
		Spec     events.ClusterSpec `json:"spec"`
	}
	if err := decode(data, &cluster); err != nil {
		return nil, err
	}
	return []events.Payload{&events.Register{Cluster: cluster.Metadata.Name, Labels: cluster.Metadata.Labels, Spec: cluster.Spec}}, nil
}

// node leaves Requested unset: that is the sum over a node's pods, which the Node does not know.
func node(data []byte, rules *judge.Rules) ([]events.Payload, error) {
	object, err := Object(Type{Kind: "Node"}, data, rules)
	if err != nil {
		return nil, err
	}
	var in struct {
		Status struct {
			Allocatable events.Resources `json:"allocatable"`
		} `json:"status"`
	}
	if err := decode(data, &in); err != nil {
		return nil, err
	}
	share := &events.Node{Name: object.Name, Allocatable: in.Status.Allocatable}
	for _, c := range object.Conditions {
		if c.Type == events.ConditionReady {
			share.Ready = c.Status == events.True
		}
	}
	return []events.Payload{share, object}, nil
}

func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return &events.FieldError{Field: cmp.Or(mismatch.Field, "object"), Problem: fmt.Sprintf("is not of the type that Kubernetes gives it (got %.64q)", mismatch.Value)}
	}
	return err
}
