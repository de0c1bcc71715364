// Package mutation defaults, validates and mutates a cluster's spec, as Karmada's API server does
// when a Cluster is created. It reads no clock and never changes the spec that it is given.
//
// It departs from Karmada in these ways: syncMode is optional; a name is any DNS subdomain;
// numerically equal bounds are equal however they are spelled; a grade without ranges, a resource
// listed twice and an empty zone are refused; and faults are named by their JSON paths.
package mutation

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Error lists every fault of a refused spec.
type Error struct {
	Faults []events.FieldError
}

func (e *Error) Error() string {
	texts := make([]string, len(e.Faults))
	for i := range e.Faults {
		texts[i] = e.Faults[i].Error()
	}
	return strings.Join(texts, "; ")
}

// Create returns the spec of a new cluster, or an *Error.
//
// Resource models are sorted by grade and made to cover every amount, or become DefaultModels if
// there are none. A NoExecute taint without timeAdded gets now, and a lone zone moves to zones.
func Create(name string, spec events.ClusterSpec, now time.Time) (events.ClusterSpec, error) {
	return Update(name, spec, events.ClusterSpec{}, now)
}

// Update is Create for a cluster that has a spec already. A NoExecute taint that previous holds with
// the same key and value keeps its timeAdded, so the same manifest gives the same spec at any time.
func Update(name string, spec, previous events.ClusterSpec, now time.Time) (events.ClusterSpec, error) {
	var v validator
	v.cluster(name, &spec)
	spec.ResourceModels = v.standardModels(spec.ResourceModels)
	if len(v.faults) > 0 {
		return events.ClusterSpec{}, &Error{Faults: v.faults}
	}
	spec.Taints = stamp(spec.Taints, previous.Taints, now)
	spec.Zones = append([]string(nil), spec.Zones...)
	if spec.Zone != "" {
		spec.Zone, spec.Zones = "", []string{spec.Zone}
	}
	return spec, nil
}

func stamp(taints, previous []events.Taint, now time.Time) []events.Taint {
	var stamped []events.Taint
	for _, t := range taints {
		if t.TimeAdded == nil && t.Effect == events.EffectNoExecute {
			t.TimeAdded = addedAt(t, previous, now)
		}
		if t.TimeAdded != nil {
			t.TimeAdded = &events.Time{Time: t.TimeAdded.UTC().Truncate(time.Second)}
		}
		stamped = append(stamped, t)
	}
	return stamped
}

func addedAt(t events.Taint, previous []events.Taint, now time.Time) *events.Time {
	i := slices.IndexFunc(previous, func(p events.Taint) bool {
		return p.Key == t.Key && p.Value == t.Value && p.Effect == t.Effect && p.TimeAdded != nil
	})
	if i < 0 {
		return &events.Time{Time: now}
	}
	return previous[i].TimeAdded
}
