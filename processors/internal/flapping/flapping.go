// Package flapping counts changes, to catch a link that fails too briefly for any threshold but
// too often to be trusted.
package flapping

import (
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

const (
	changes = 6
	window  = 10 * time.Minute
	calm    = 5 * time.Minute
	// maxAhead is how far ahead of a clock that was set back a change may stay.
	maxAhead = time.Hour
)

// State is one cluster's recent changes.
type State struct {
	Flapping bool
	// Changes holds the latest few, in the order of the log.
	Changes []time.Time
}

// Change records that a probe differed from the one before it, or that the cluster fell silent.
func (s *State) Change(now time.Time) {
	if len(s.Changes) == changes {
		s.Changes = slices.Delete(s.Changes, 0, 1)
	}
	s.Changes = append(s.Changes, now)
	if len(s.Changes) == changes && now.Sub(s.Changes[0]) <= window {
		s.Flapping = true
	}
}

// Due is zero unless the cluster is flapping: only calm can end that, and no entry announces calm.
func (s *State) Due() time.Time {
	if !s.Flapping || len(s.Changes) == 0 {
		return time.Time{}
	}
	return s.Changes[len(s.Changes)-1].Add(calm)
}

// Expire ends flapping, and forgets the changes, once the calm has lasted.
func (s *State) Expire(now time.Time) {
	if s.Flapping && !s.Due().After(now) {
		*s = State{}
	}
}

// Rewind follows a clock that was set far back. Without it, a change stamped in a wrong year would
// keep the cluster flapping until that year came.
func (s *State) Rewind(now time.Time) {
	for i, at := range s.Changes {
		if at.Sub(now) > maxAhead {
			s.Changes[i] = now
		}
	}
}

// Condition returns the Flapping condition.
func (s *State) Condition() events.Condition {
	if !s.Flapping {
		return events.Condition{Type: events.ConditionFlapping, Status: events.False, Reason: events.ReasonStable}
	}
	return events.Condition{
		Type: events.ConditionFlapping, Status: events.True, Reason: events.ReasonFlapping,
		Message: "probes changed 6 times within 10 minutes",
	}
}
