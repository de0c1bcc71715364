// Package senders notices that two live agents probe under one cluster's name, as sites that were
// set up from one disk image do. Either could then hide the other's death.
package senders

import (
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/internal/deadlines"
)

const (
	// overlap is how long two may take turns, as they do in a rolling update.
	overlap = 90 * time.Second
	// maxPause caps the silence limit as the time for which a sender is taken to be alive.
	maxPause = 5 * time.Minute
	// maxStep is how far a steady sender's sequence moves from one probe to its next.
	maxStep = 64
	// minSigns keeps a few stray resends from passing for a sender.
	minSigns = 8
)

// State exists from a probe that is not the usual sender's until things have been quiet for a while.
type State struct {
	// Turns are probes of a sender, Witness, that follow one of a different sender, Other. While
	// none has come since the witness's last, Other is Witness.
	Turns          Streak
	Witness, Other string
	// Echoes are probes that were dropped as duplicates, but keep counting up: Echo is the last one's
	// sequence. They come from a sender that shares its source.
	Echoes Streak
	Echo   uint64
}

// Streak is a run of signs of a second sender. It ends at Until, unless there is another.
type Streak struct {
	Since, Until time.Time
	Signs        int
	// Lasted says that it has outlasted the overlap.
	Lasted bool
}

func (s *Streak) extend(now time.Time, limit time.Duration) {
	if s.Signs++; s.Signs == 1 {
		s.Since = now
	}
	s.Until = now.Add(min(limit, maxPause))
	s.Lasted = s.Lasted || s.Signs >= minSigns && now.Sub(s.Since) >= overlap
}

// Probe records a fresh probe that was applied, and the source of the one before it.
func (s *State) Probe(source, previous string, now time.Time, limit time.Duration) {
	switch {
	case s.Turns.Until.IsZero():
		if source != previous {
			s.Witness, s.Other, s.Turns.Until = previous, source, now.Add(min(limit, maxPause))
		}
	case s.Other == s.Witness:
		s.Other = source
	case source == s.Witness:
		s.Other = source
		s.Turns.extend(now, limit)
	case source == s.Other:
		s.Witness = source
	}
}

// Duplicate records a fresh probe that was dropped, and is no copy of the last one applied.
func (s *State) Duplicate(seq uint64, now time.Time, limit time.Duration) {
	if seq == s.Echo {
		return
	}
	if seq < s.Echo || seq > s.Echo+maxStep {
		s.Resent()
	}
	s.Echo = seq
	s.Echoes.extend(now, limit)
}

// Resent records a copy of the last probe applied. The echoes around it were copies too.
func (s *State) Resent() { s.Echoes.Signs = 0 }

// Several reports whether more than one agent is probing. The state may be nil.
func (s *State) Several() bool { return s != nil && (s.Turns.Lasted || s.Echoes.Lasted) }

// Due is when the first streak ends. It is zero once nothing is left of the state.
func (s *State) Due() time.Time { return deadlines.Earliest(s.Turns.Until, s.Echoes.Until) }

// Expire ends the streaks that are due.
func (s *State) Expire(now time.Time) {
	if !s.Turns.Until.After(now) {
		s.Turns, s.Witness, s.Other = Streak{}, "", ""
	}
	if !s.Echoes.Until.After(now) {
		s.Echoes, s.Echo = Streak{}, 0
	}
}

// Restart keeps a gap from passing for an overlap, or for the end of one.
func (s *State) Restart(now time.Time, limit time.Duration) {
	for _, streak := range []*Streak{&s.Turns, &s.Echoes} {
		if !streak.Until.IsZero() {
			streak.Signs, streak.Until = 0, now.Add(min(limit, maxPause))
		}
	}
}

// Condition returns the condition that a cluster has while it has several agents.
func Condition() events.Condition {
	return events.Condition{
		Type: events.ConditionSingleAgent, Status: events.False, Reason: events.ReasonSeveralAgents,
		Message: "more than one agent is probing under this name; give each site a name and credentials of its own",
	}
}
