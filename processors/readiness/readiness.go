// Package readiness debounces probes, so that one bad answer does not make a cluster unready and
// one good answer does not make it ready. It gives the same results as Karmada's cluster status
// controller, but reads no clock.
package readiness

import (
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Thresholds tell how long a status must last before it is believed.
type Thresholds struct {
	// Success delays a move to True.
	Success time.Duration
	// Failure delays a move away from True.
	Failure time.Duration
}

// For returns the threshold that a move to status must wait for.
func (t Thresholds) For(status events.Status) time.Duration {
	if status == events.True {
		return t.Success
	}
	return t.Failure
}

// Observation is the result of one probe.
type Observation struct {
	Status  events.Status
	Reason  string
	Message string
}

// State is what is known of one cluster. The zero State has no history, and takes its first
// observation as it is. It is plain data, to be copied or stored as the caller likes.
type State struct {
	// Current is the observation in force.
	Current Observation
	// Pending is the status that is waiting for its threshold, or "" if none is.
	Pending events.Status
	// Since is when Pending was first observed.
	Since time.Time
}

// Observe records a probe and returns the observation in force after it. A move between True and
// not-True happens on the first probe that finds the same status has lasted its threshold; until
// then the current observation is kept whole. Anything else is taken at once.
func (s *State) Observe(now time.Time, seen Observation, thresholds Thresholds) Observation {
	if s.Current.Status != "" && (seen.Status == events.True) != (s.Current.Status == events.True) {
		if seen.Status != s.Pending {
			s.Pending, s.Since = seen.Status, now
		}
		if now.Sub(s.Since) < thresholds.For(seen.Status) {
			return s.Current
		}
	}
	*s = State{Current: seen}
	return seen
}

// Interrupt makes a running threshold start again with the next probe. Call it when probes may
// have been missed.
func (s *State) Interrupt() { *s = State{Current: s.Current} }
