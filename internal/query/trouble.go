package query

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Troubled reports whether a cluster in the phase needs attention.
func (p Phase) Troubled() bool { return p < Maintenance }

// Behind reports whether an object or a service is one of those that make the fault.
func (f Fault) Behind(e events.Event) bool {
	switch e := e.(type) {
	case *events.ObjectEvent:
		return AtFault(e) && f.Condition == e.Kind+events.ConditionReady
	case *events.EndpointsEvent:
		return NoBackend(e) && f.Condition == events.ConditionEndpointsReady
	}
	return false
}

// SilencePrefix begins the message of a silent cluster's Ready. The limit that it passed follows.
const SilencePrefix = "no probe for "

// ProbedBy returns the latest time at which a cluster that fell silent can have sent its last
// probe, or else zero. A gap of the hub, or maintenance, can hide that it was earlier.
func (c *Cluster) ProbedBy() time.Time {
	ready := c.Condition(events.ConditionReady)
	limit, err := time.ParseDuration(strings.TrimPrefix(ready.Message, SilencePrefix))
	if err != nil || !c.unknownFor(events.ReasonSilent) {
		return time.Time{}
	}
	if c.Phase == Silent && c.Since.After(c.Condition(events.ConditionMaintenance).LastTransitionTime) {
		return c.Since.Add(-limit)
	}
	return ready.LastTransitionTime.Add(-limit)
}

// SilentFor returns a copy whose conditions give a length of silence in place of the limit.
func (c Cluster) SilentFor(length string) *Cluster {
	c.Conditions = slices.Clone(c.Conditions)
	for i, condition := range c.Conditions {
		if condition.Reason == events.ReasonSilent {
			c.Conditions[i].Message = SilencePrefix + length
		}
	}
	return &c
}

// These repeat the fold's terms for Disrupted. TestRealARecoveredGroupSaysWhenItsAlertEnds holds them to it.
const (
	minSilent, minSilentPercent = 10, 55
	disruptionHold              = 15 * time.Minute
)

// MassSilence reports whether most of a group is silent. It stays Disrupted for a while after that.
func MassSilence(e *events.GroupEvent) bool {
	var silent, watched int
	_, err := fmt.Sscanf(e.Condition(events.ConditionDisrupted).Message, "%d of %d silent", &silent, &watched)
	return err == nil && silent >= minSilent && 100*silent >= minSilentPercent*watched
}

// Recovered returns when mass silence ended, given a group's events from the newest back. It is
// zero if the silence lasts, or if they do not reach back to it.
func Recovered(newestFirst iter.Seq[*events.GroupEvent]) (at time.Time) {
	for e := range newestFirst {
		if MassSilence(e) {
			return at
		}
		if !Conditions(e.Conditions).Is(events.ConditionDisrupted) {
			break
		}
		at = e.Time
	}
	return time.Time{}
}

// DisruptionEnds returns when a group that has recovered stops being Disrupted. A gap of the hub
// starts the wait again.
func DisruptionEnds(recovered, lastGapEnd time.Time) time.Time {
	return Later(recovered, lastGapEnd).Add(disruptionHold)
}
