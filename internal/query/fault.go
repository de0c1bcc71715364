package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// The causes that are their own kind, and the kinds of a site's checks and of services.
const (
	CauseSilent      = events.CauseSilent
	CauseNeverProbed = events.CauseNeverProbed
	CauseNotReady    = events.CauseNotReady
	CauseFlapping    = events.CauseFlapping
	CauseNode        = "Node"
	KindCheck        = "Check"
	KindService      = "Service"
)

// Fault is one thing that is wrong with one cluster.
type Fault struct {
	// Cause is the same text on every cluster that has the fault, and Kind its class: the kind of
	// an object, or one of the constants.
	Cause, Kind     string
	Reason, Message string
	Since           time.Time
	// Condition is the type of the condition that shows it.
	Condition string
}

// InItem reports whether the cause is an object or a service, of which more may be failing than
// the one that the condition names.
func (f Fault) InItem() bool { return f.Cause != f.Kind && f.Kind != KindCheck }

// Names reports whether the fault's message is about a cause of an acknowledgement, which tells nodes apart.
func (f Fault) Names(cause string) bool {
	name, _ := worstItem(f.Message)
	return cause == f.Cause || f.Kind == CauseNode && cause == CauseNode+"/"+name
}

// Faults returns one for each condition that counts against Healthy, first the one that decides it.
// A silent cluster has only that, since all else is out of date.
func (c Conditions) Faults() (faults []Fault) {
	healthy := c.Condition(events.ConditionHealthy)
	if healthy.Status == events.True {
		return nil
	}
	failing := slices.DeleteFunc(slices.Clone(c), func(condition events.Condition) bool {
		return !counts(condition) || c.Silent() && condition.Type != events.ConditionReady
	})
	slices.SortStableFunc(failing, func(a, b events.Condition) int { return slices.Compare(precedence(a, healthy), precedence(b, healthy)) })
	for _, condition := range failing {
		faults = append(faults, c.faultOf(condition))
	}
	return faults
}

var negative = append(events.NegativeConditions(), events.ConditionFlapping)

// counts reports whether a condition counts against Healthy.
func counts(c events.Condition) bool {
	return c.Type != events.ConditionHealthy && c.Type != events.ConditionMaintenance && Failing(c)
}

// Failing reports whether a condition is anything but well, which for a negative type is False.
func Failing(c events.Condition) bool {
	if slices.Contains(negative, c.Type) {
		return c.Status != events.False
	}
	return c.Status != events.True
}

// precedence is lowest for the condition whose words Healthy repeats. The rest follows the fold,
// and matters where two say the same.
func precedence(c, healthy events.Condition) (rank []int) {
	for _, first := range [...]bool{
		c.Type == events.ConditionReady, c.Reason == healthy.Reason && c.Message == healthy.Message, c.Type == CauseNode+events.ConditionReady,
		c.Status == events.True, c.Status == events.False, c.Type != events.ConditionEndpointsReady, c.Type == "Stalled",
	} {
		if rank = append(rank, 1); first {
			rank[len(rank)-1] = 0
		}
	}
	return rank
}

// worstItem reads the message of a <Kind>Ready, such as "2 of 5 not ready: apps/pos keeps failing: why".
func worstItem(message string) (name string, ok bool) {
	count, rest, found := strings.Cut(message, " not ready: ")
	name, _, _ = strings.Cut(rest, ": ")
	return strings.TrimSuffix(name, " keeps failing"), found && strings.Trim(count, "0123456789") == " of "
}

func (c Conditions) faultOf(condition events.Condition) Fault {
	f := Fault{Reason: condition.Reason, Message: condition.Message, Since: condition.LastTransitionTime, Condition: condition.Type}
	kind, ofKind := strings.CutSuffix(condition.Type, events.ConditionReady)
	switch {
	case c.NeverProbed():
		f.Kind, f.Reason = CauseNeverProbed, ""
	case c.Silent():
		f.Kind, f.Reason = CauseSilent, ""
	case condition.Type == events.ConditionReady:
		f.Kind = CauseNotReady
	case condition.Type == events.ConditionFlapping:
		f.Kind = CauseFlapping
	case kind == CauseNode && ofKind: // nodes have other names at every site
		f.Kind = CauseNode
	default:
		f.Cause, f.Kind = condition.Type, KindCheck
		if name, named := worstItem(condition.Message); ofKind && named {
			if f.Kind = kind; condition.Type == events.ConditionEndpointsReady {
				f.Kind = KindService
			}
			f.Cause = f.Kind + "/" + name
		}
	}
	f.Cause = cmp.Or(f.Cause, f.Kind)
	return f
}

// NoBackend reports whether a service has backends and none is ready. One with none was scaled to nothing.
func NoBackend(e *events.EndpointsEvent) bool {
	return !e.Deleted && e.Backends.Total > 0 && e.Backends.Ready == 0
}

// Revision returns the revision that an object's verdict is about: the one that it is rolling out
// or failed to, or else the one that it has.
func Revision(e *events.ObjectEvent) string { return cmp.Or(e.AttemptedRevision, e.Revision) }

// KeepsFailing reports whether the message of a <Kind>Ready names something that comes and goes.
func KeepsFailing(message string) bool {
	name, ok := worstItem(message)
	return ok && strings.Contains(message, name+" keeps failing")
}

// Tally reads from the message of a <Kind>Ready how many are not ready, of how many. It gives zeros for any other.
func Tally(message string) (failing, total int) {
	if _, err := fmt.Sscanf(message, "%d of %d not ready:", &failing, &total); err != nil {
		return 0, 0
	}
	return failing, total
}
