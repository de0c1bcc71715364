package availability

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Change is the start of a phase.
type Change struct {
	At    time.Time
	Phase Phase
	// Cause is that of Down, if it is not NotReady. With Silent, it is what was last known to be
	// wrong inside the cluster, which a backfill does not deny.
	Cause string
}

// PhaseOf returns the phase of Ready that begins with a health event, with Silent for NeverProbed.
func PhaseOf(e *events.HealthEvent) Phase {
	switch phase, _ := query.Conditions(e.Conditions).Decide(); {
	case e.Deleted:
		return Gone
	case phase == query.Maintenance:
		return Maintenance
	case phase == query.NotReady:
		return Down
	case phase == query.Silent:
		return Silent
	case query.Conditions(e.Conditions).Is(events.ConditionReady):
		return Up
	}
	return Unknown
}

// ChangeOf returns what a health event means for a condition, which is Ready if it is empty.
func ChangeOf(e *events.HealthEvent, conditionType string) Change {
	all, change := query.Conditions(e.Conditions), Change{At: e.Time, Phase: PhaseOf(e)}
	if change.Phase == Silent && all.NeverProbed() {
		change.Phase = NeverProbed
	}
	if isReady(conditionType) || change.Phase == Gone || change.Phase == Maintenance || change.Phase == NeverProbed {
		return change
	}
	i := slices.IndexFunc(all, func(c events.Condition) bool { return strings.EqualFold(c.Type, conditionType) })
	switch {
	case i < 0: // the condition says nothing of this cluster, and so neither does its silence
		change.Phase = Unknown
	case change.Phase == Silent:
		change.Cause = lastKnownCause(all, all[i])
	case all[i].Status == events.Unknown:
		change.Phase = Unknown
	case !query.Failing(all[i]):
		change.Phase = Up
	default:
		change.Phase, change.Cause = Down, causeOf(all, all[i])
	}
	return change
}

// causeOf returns the cause behind a failing condition, or "" for NotReady.
func causeOf(all query.Conditions, c events.Condition) string {
	for _, f := range all.Faults() {
		if c.Type == events.ConditionHealthy && f.Cause == query.CauseNotReady {
			return ""
		}
		if c.Type == events.ConditionHealthy || c.Type == f.Condition {
			return f.Cause
		}
	}
	return c.Type
}

// lastKnownCause returns what makes a condition of a silent cluster fail, apart from its link.
func lastKnownCause(all query.Conditions, c events.Condition) string {
	inside := slices.DeleteFunc(slices.Clone(all), func(other events.Condition) bool {
		return other.Status == events.Unknown || other.Type == events.ConditionFlapping || c.Type != events.ConditionHealthy && c.Type != other.Type
	})
	if faults := inside.Faults(); len(faults) > 0 {
		return faults[0].Cause
	}
	return ""
}
