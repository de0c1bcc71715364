package alerts

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// The labels that say why a cluster is alerted.
const (
	labelCause = "fleet_cause"
	labelKind  = "fleet_kind"
)

// aftermath is how long what is left of a fault may take to clear, once its cause has gone.
const aftermath = 5 * time.Minute

// blame is the part of an alert's labels that follows from what is wrong. To Alertmanager other
// labels are another alert, and so another page.
type blame struct {
	severity, cause, kind string
	// gone is when the cause was first seen to have ended, or zero.
	gone time.Time
}

// blameOf names the cause that decides Healthy, unless that is acknowledged and another is not.
func blameOf(fleet *query.Fleet, c *query.Cluster, name string) blame {
	b, faults := blame{severity: kinds[name].severity}, c.Faults()
	switch {
	case name == Flapping:
		b.cause, b.kind = query.CauseFlapping, query.CauseFlapping
	case c.Ack != nil:
		b.cause, b.kind = newCause(c.Ack.NewCause, faults)
	case len(faults) > 0:
		b.cause, b.kind = faults[0].Cause, faults[0].Kind
	}
	if fleet.NoReadyNode(c) {
		b.severity = critical
	}
	return b
}

func newCause(name string, faults []query.Fault) (cause, kind string) {
	if i := slices.IndexFunc(faults, func(f query.Fault) bool { return f.Cause == name }); i >= 0 {
		return name, faults[i].Kind
	}
	if kind, _, _ = strings.Cut(name, "/"); kind == query.CauseNode {
		return kind, kind
	}
	return name, kind
}

// unacknowledged returns the condition that shows a new cause. That names only the worst of its
// kind, which may be a known one, so the message then names the new cause in its place.
func unacknowledged(c *query.Cluster) events.Condition {
	name := c.Ack.NewCause
	for _, f := range c.Faults() {
		if f.Names(name) {
			return c.Condition(f.Condition)
		}
	}
	why := c.Why()
	why.Reason, why.Message = "NewCause", name+" is not ready, and is not acknowledged"
	return why
}

func (a alert) blame() blame {
	return blame{a.Labels["severity"], a.Labels[labelCause], a.Labels[labelKind], a.CauseGone}
}

// keep returns the blame of an alert that goes on firing. It moves only if the site has lost its
// last node, or has been alerted for a while for a cause that it no longer has. An alert of a
// release that gave no cause stays as it is.
func (b blame) keep(present blame, c *query.Cluster, now time.Time) blame {
	switch {
	case b.cause == "":
	case present.severity == critical && b.severity != critical:
		return present
	case b.cause == present.cause || slices.ContainsFunc(c.Faults(), b.mayBe):
		b.gone = time.Time{}
	case b.gone.IsZero():
		b.gone = now
	case now.Sub(b.gone) >= aftermath:
		return present
	}
	return b
}

// mayBe allows for a condition naming only the worst of its kind.
func (b blame) mayBe(f query.Fault) bool {
	failing, _ := query.Tally(f.Message)
	return f.Cause == b.cause || f.Kind == b.kind && f.InItem() && failing > 1
}
