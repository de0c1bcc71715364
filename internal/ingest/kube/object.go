package kube

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/judge"
)

// Object describes any object by its conditions, even if it has none yet.
func Object(t Type, data []byte, _ *judge.Rules) (*events.Object, error) {
	var in struct {
		Metadata metadata `json:"metadata"`
		Status   struct {
			Conditions []events.ObjectCondition `json:"conditions"`
		} `json:"status"`
	}
	if err := decode(data, &in); err != nil {
		return nil, err
	}
	status := readProgress(data)
	inheritGeneration(in.Status.Conditions, status.ObservedGeneration)
	return &events.Object{
		Group:      t.Group(),
		Kind:       t.Kind,
		Namespace:  in.Metadata.Namespace,
		Name:       in.Metadata.Name,
		Generation: in.Metadata.Generation,
		Revision:   cmp.Or(status.revision(), in.Metadata.Annotations.Revision),
		Conditions: in.Status.Conditions,
	}, nil
}

func hasConditions(data []byte) bool {
	var in struct {
		Status struct{ Conditions []json.RawMessage }
	}
	return json.Unmarshal(data, &in) == nil && len(in.Status.Conditions) > 0
}

// inheritGeneration serves controllers, such as Deployment's, that say once for the whole status
// which generation they saw. One that stamps any condition is trusted to stamp all that depend on it.
func inheritGeneration(conditions []events.ObjectCondition, observed int64) {
	stamped := func(c events.ObjectCondition) bool { return c.ObservedGeneration != 0 }
	if observed <= 0 || slices.ContainsFunc(conditions, stamped) {
		return
	}
	for i := range conditions {
		conditions[i].ObservedGeneration = observed
	}
}

// progress holds the fields of a status by which well-known controllers tell how far they are.
type progress struct {
	ObservedGeneration  int64
	LastAppliedRevision string                                  // Flux Kustomization
	Artifact            struct{ Revision string }               // Flux sources
	History             []struct{ Status, ChartVersion string } // Flux HelmRelease, newest first
	Sync                struct{ Revision string }               // Argo CD Application
	CurrentRevision     string                                  // StatefulSet
}

func readProgress(data []byte) progress {
	var in struct{ Status progress }
	// Another kind may use these names for other things. Unmarshal skips such a field and reads on.
	_ = json.Unmarshal(data, &in)
	return in.Status
}

func (p progress) revision() string {
	return cmp.Or(p.deployedChart(), p.LastAppliedRevision, p.Artifact.Revision, p.Sync.Revision, p.CurrentRevision)
}

func (p progress) deployedChart() string {
	for _, release := range p.History {
		if release.Status == "deployed" {
			return release.ChartVersion
		}
	}
	return ""
}
