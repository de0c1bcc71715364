// Package summary merges many conditions into one: those of one object (Summarize), those of many
// (Aggregate), or another object's Ready (Mirror).
//
// By default it gives the results of Flux's runtime/conditions package, except that an aggregate
// always credits a condition to the object that holds it. No result has a transition time: write
// it with conditions.Set.
package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

// Object is something that has conditions. Kind and Name appear in source references, and Name
// breaks ties between conditions of one type.
type Object struct {
	Kind       string
	Name       string
	Conditions []events.Condition
}

// Target describes the condition to be made.
type Target struct {
	Type string
	// Generation is that of the object that receives the condition.
	Generation int64
}

// Options change how conditions are merged. A nil list is unset; an empty list is set.
//
// By default conditions rank: negative True, False, True, negative False, Unknown. The first rank
// that has any decides. Within it the order is Stalled, Reconciling, Ready, then higher
// observedGeneration, then type, then object name.
type Options struct {
	// Conditions limits the scope to these types. Within the deciding rank, the first of them gives
	// the reason and message.
	Conditions []string
	// NegativePolarity lists the types, the target's included, for which True is bad.
	NegativePolarity []string
	// LatestGeneration keeps only the conditions with the highest observedGeneration in scope.
	LatestGeneration bool

	// StepCounter words the message as "x of y completed", where x counts the positive conditions
	// that are True. In an aggregate y is the number of objects. In a summary it is the length of
	// StepCounterIfOnly, else of Conditions, else the number in scope.
	StepCounter bool
	// StepCounterIfOnly cancels a summary's StepCounter if any other type is in scope.
	StepCounterIfOnly []string
	// Counter words the message as "x of y Type", where x counts the deciding rank and y the objects
	// of an aggregate. StepCounter wins over it.
	Counter bool
	// CounterIfOnly cancels an aggregate's Counter if any other type is in scope.
	CounterIfOnly []string

	// SourceRef adds " @ Kind/name" to a reason that has no "@". Kubernetes refuses such reasons.
	SourceRef bool
	// SourceRefIf turns on an aggregate's SourceRef if one of these types is in scope.
	SourceRefIf []string

	// UnknownAboveHealthy ranks Unknown, of either polarity, between False and True, so that a
	// healthy condition never masks it.
	UnknownAboveHealthy bool
	// StableTies orders a rank as Stalled, Ready, then type, then object name, so that the reason does
	// not move when only generations do.
	StableTies bool
}

// Summarize merges the conditions of one object, leaving out the target's own type. It reports
// false if none is in scope.
func Summarize(of Object, target Target, opts Options) (events.Condition, bool) {
	scope := opts.collect(make([]candidate, 0, len(of.Conditions)), &of)
	scope = slices.DeleteFunc(scope, func(c candidate) bool { return c.Type == target.Type })
	opts.StepCounter = opts.StepCounter && onlyOf(scope, opts.StepCounterIfOnly)
	total := 0
	switch {
	case !opts.StepCounter:
	case opts.StepCounterIfOnly != nil:
		total = len(opts.StepCounterIfOnly)
	case opts.Conditions != nil:
		total = len(opts.Conditions)
	default:
		total = len(scope)
	}
	return opts.merge(scope, target, total)
}

// Aggregate merges the conditions of many objects. It reports false if none is in scope.
func Aggregate(of []Object, target Target, opts Options) (events.Condition, bool) {
	scope := make([]candidate, 0, len(of))
	for i := range of {
		scope = opts.collect(scope, &of[i])
	}
	opts.Counter = opts.Counter && onlyOf(scope, opts.CounterIfOnly)
	opts.SourceRef = opts.SourceRef ||
		slices.ContainsFunc(scope, func(c candidate) bool { return slices.Contains(opts.SourceRefIf, c.Type) })
	return opts.merge(scope, target, len(of))
}

// Mirror returns the source's Ready condition under the target's type, or else the fallback's
// status, reason and message. It reports false if there is neither.
func Mirror(source Object, target Target, fallback *events.Condition) (events.Condition, bool) {
	for _, c := range source.Conditions {
		if c.Type == events.ConditionReady {
			return target.with(c.Status, c.Reason, c.Message), true
		}
	}
	if fallback == nil {
		return events.Condition{}, false
	}
	return target.with(fallback.Status, fallback.Reason, fallback.Message), true
}

// Decider returns the condition from which a summary of list takes its status and reason.
func Decider(list []events.Condition, opts Options) (events.Condition, bool) {
	top := opts.deciding(opts.current(opts.collect(nil, &Object{Conditions: list})))
	if len(top) == 0 {
		return events.Condition{}, false
	}
	return *opts.preferred(top).Condition, true
}

func (o *Options) merge(scope []candidate, target Target, total int) (events.Condition, bool) {
	scope = o.current(scope)
	completed := 0
	for _, c := range scope {
		if c.Status == events.True && !c.negative {
			completed++
		}
	}
	top := o.deciding(scope)
	if len(top) == 0 {
		return events.Condition{}, false
	}
	winner := o.preferred(top)
	reason, message := winner.Reason, winner.Message
	if o.SourceRef && !strings.Contains(reason, "@") {
		reason = fmt.Sprintf("%s @ %s/%s", reason, winner.owner.Kind, winner.owner.Name)
	}
	if o.StepCounter {
		message = fmt.Sprintf("%d of %d completed", completed, total)
	} else if o.Counter {
		message = fmt.Sprintf("%d of %d %s", len(top), total, slices.MinFunc(top, o.compare).Type)
	}
	return target.with(winner.statusAs(slices.Contains(o.NegativePolarity, target.Type)), reason, message), true
}

func (t Target) with(status events.Status, reason, message string) events.Condition {
	const limit, ellipsis = 32768, "..." // the longest message that Kubernetes accepts
	if len(message) > limit {
		message = message[:limit-len(ellipsis)] + ellipsis
	}
	return events.Condition{Type: t.Type, Status: status, ObservedGeneration: t.Generation, Reason: reason, Message: message}
}
