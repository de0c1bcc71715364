package summary

import (
	"cmp"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// candidate is a condition in scope.
type candidate struct {
	*events.Condition
	owner    *Object
	negative bool
}

// statusAs translates the status for a condition of the given polarity.
func (c candidate) statusAs(negative bool) events.Status {
	switch {
	case c.Status != events.True && c.Status != events.False:
		return events.Unknown
	case (c.Status == events.True) == (c.negative == negative):
		return events.True
	default:
		return events.False
	}
}

func (o *Options) collect(scope []candidate, from *Object) []candidate {
	for i := range from.Conditions {
		if c := &from.Conditions[i]; o.Conditions == nil || slices.Contains(o.Conditions, c.Type) {
			scope = append(scope, candidate{c, from, slices.Contains(o.NegativePolarity, c.Type)})
		}
	}
	return scope
}

// onlyOf reports whether types is unset or lists every type in scope.
func onlyOf(scope []candidate, types []string) bool {
	return types == nil || !slices.ContainsFunc(scope, func(c candidate) bool { return !slices.Contains(types, c.Type) })
}

// current applies LatestGeneration, in place.
func (o *Options) current(scope []candidate) []candidate {
	if !o.LatestGeneration {
		return scope
	}
	var latest int64
	for _, c := range scope {
		latest = max(latest, c.ObservedGeneration)
	}
	return slices.DeleteFunc(scope, func(c candidate) bool { return c.ObservedGeneration != latest })
}

// The ranks, of which the lowest decides.
const (
	rankNegativeTrue = iota
	rankFalse
	rankUnknownRaised
	rankTrue
	rankNegativeFalse
	rankUnknown
)

func (o *Options) rank(c candidate) int {
	switch {
	case c.Status == events.True && c.negative:
		return rankNegativeTrue
	case c.Status == events.True:
		return rankTrue
	case c.Status == events.False && c.negative:
		return rankNegativeFalse
	case c.Status == events.False:
		return rankFalse
	case o.UnknownAboveHealthy:
		return rankUnknownRaised
	default:
		return rankUnknown
	}
}

// deciding keeps the lowest rank, in place. Flux never mixes polarities in a rank, so of Unknown
// conditions at its default rank only the polarity seen first is kept.
func (o *Options) deciding(scope []candidate) []candidate {
	if len(scope) == 0 {
		return nil
	}
	first := slices.MinFunc(scope, func(a, b candidate) int { return cmp.Compare(o.rank(a), o.rank(b)) })
	lowest := o.rank(first)
	return slices.DeleteFunc(scope, func(c candidate) bool {
		return o.rank(c) != lowest || lowest == rankUnknown && c.negative != first.negative
	})
}

// preferred picks the condition of a rank that gives the reason and message.
func (o *Options) preferred(rank []candidate) candidate {
	return slices.MinFunc(rank, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(slices.Index(o.Conditions, a.Type), slices.Index(o.Conditions, b.Type)), o.compare(a, b))
	})
}

func (o *Options) compare(a, b candidate) int {
	if a.Type == b.Type {
		return cmp.Compare(a.owner.Name, b.owner.Name)
	}
	order := cmp.Compare(o.weight(a.Type), o.weight(b.Type))
	if order == 0 && !o.StableTies {
		order = cmp.Compare(b.ObservedGeneration, a.ObservedGeneration)
	}
	return cmp.Or(order, cmp.Compare(a.Type, b.Type))
}

func (o *Options) weight(conditionType string) int {
	switch {
	case conditionType == "Stalled":
		return 0
	case conditionType == "Reconciling" && !o.StableTies:
		return 1
	case conditionType == events.ConditionReady:
		return 2
	default:
		return 3
	}
}
