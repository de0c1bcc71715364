package web

import (
	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// state sums up a cluster in one word. The worst comes first.
type state int

const (
	notReady state = iota
	silent
	unhealthy
	unknown
	maintenance
	healthy
	// absent is the state before a cluster's first event and after its last. It is never counted.
	absent
)

var stateWords = [...]struct{ key, name string }{
	{"not-ready", "Not ready"}, {"silent", "Silent"}, {"unhealthy", "Unhealthy"}, {"unknown", "Unknown"},
	{"maintenance", "Maintenance"}, {"healthy", "Healthy"}, {"absent", "Absent"},
}

// Key names the state in URLs and in the style sheet.
func (s state) Key() string { return stateWords[s].key }

func (s state) String() string { return stateWords[s].name }

func stateOf(phase availability.Phase, health events.Status) state {
	switch {
	case phase == "" || phase == availability.Gone:
		return absent
	case phase == availability.Maintenance:
		return maintenance
	case phase == availability.Down:
		return notReady
	case phase == availability.Silent:
		return silent
	case health == events.False:
		return unhealthy
	case health == events.True:
		return healthy
	}
	return unknown
}

// verdict is a state, and the condition that gives its reason and its age.
type verdict struct {
	State state
	Why   events.Condition
}

func stateFrom(conditions []events.Condition) state {
	e := events.HealthEvent{Conditions: conditions}
	return stateOf(availability.PhaseOf(&e), e.Condition(events.ConditionHealthy).Status)
}

func verdictOf(conditions []events.Condition) verdict {
	s, decider := stateFrom(conditions), events.ConditionHealthy
	switch s {
	case notReady, silent:
		decider = events.ConditionReady
	case maintenance:
		decider = events.ConditionMaintenance
	}
	return verdict{s, (&events.HealthEvent{Conditions: conditions}).Condition(decider)}
}

// tally counts clusters by state.
type tally [absent]int

// Total returns the number of clusters.
func (t tally) Total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

type count struct {
	State state
	N     int
}

// Counts lists every state, the worst first.
func (t tally) Counts() []count {
	counts := make([]count, len(t))
	for s, n := range t {
		counts[s] = count{state(s), n}
	}
	return counts
}

// Troubled returns the number of clusters that are neither healthy nor in maintenance.
func (t tally) Troubled() int { return t.Total() - t[healthy] - t[maintenance] }

// scaled shares out a number of tiles, which must be well above the number of states. A state with any
// cluster gets a tile, so that one failure in 100,000 shows.
func (t tally) scaled(tiles int) (shares tally) {
	total, largest := t.Total(), 0
	for s, n := range t {
		if n > 0 {
			shares[s] = max(1, (n*tiles+total/2)/total)
		}
		if n > t[largest] {
			largest = s
		}
	}
	shares[largest] += tiles - shares.Total()
	return shares
}
