// Package availability divides a cluster's time into up, down, cut off, unknown and maintenance,
// and adds it up. It reads no clock: the hub and a report on a file give it the same facts.
package availability

import (
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Phase is what a stretch of a cluster's time counts as.
type Phase string

// The phases. A health event gives one of the first six; a timeline has neither Silent nor Gone.
const (
	Up          Phase = "up"
	Down        Phase = "down"
	Unknown     Phase = "unknown"
	Maintenance Phase = "maintenance"
	Silent      Phase = "silent"
	Gone        Phase = "gone"
	CutOff      Phase = "cutOff"
	HubGap      Phase = "gap"
)

// PhaseOf returns the phase that begins with a health event.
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

// Span is the time from From up to, but not including, To.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Empty reports whether the span holds no time.
func (s Span) Empty() bool { return !s.From.Before(s.To) }

// Within returns the part of s that lies in other.
func (s Span) Within(other Span) Span {
	return Span{query.Later(s.From, other.From), query.Earlier(s.To, other.To)}
}

// Length returns the time in the span.
func (s Span) Length() Millis { return Millis(max(s.To.UnixMilli()-s.From.UnixMilli(), 0)) }

// Change is the start of a phase.
type Change struct {
	At    time.Time
	Phase Phase
}

// Facts is what is known of one cluster.
type Facts struct {
	Cluster string
	// Labels are the last that the cluster had by the end of the window.
	Labels map[string]string
	// Changes are in order of time.
	Changes []Change
	// SawUp and SawDown are its backfills, and Gaps those of its hub, in any order.
	SawUp, SawDown, Gaps []Span
}

// AddBackfill notes what the cluster saw in a span.
func (f *Facts) AddBackfill(span Span, status events.Status) {
	switch status {
	case events.True:
		f.SawUp = append(f.SawUp, span)
	case events.False:
		f.SawDown = append(f.SawDown, span)
	}
}

// Segment is a stretch of one phase.
type Segment struct {
	Span
	Phase Phase `json:"phase"`
}

// Timeline divides the time for which the cluster existed in a window. Maintenance comes first,
// then a gap of the hub, then Ready. Backfill speaks only for silence, and there down beats up.
func (f Facts) Timeline(window Span) []Segment {
	var line []Segment
	for i, change := range f.Changes {
		span := Span{change.At, window.To}
		if i+1 < len(f.Changes) {
			span.To = f.Changes[i+1].At
		}
		if change.Phase != Gone {
			line = extend(line, span.Within(window), change.Phase)
		}
	}
	line = paint(line, f.Gaps, HubGap, Up, Down, Unknown, Silent)
	line = paint(line, f.SawDown, Down, Silent)
	line = paint(line, f.SawUp, CutOff, Silent)
	return paint(line, []Span{window}, Unknown, Silent)
}

func extend(line []Segment, span Span, phase Phase) []Segment {
	if span.Empty() {
		return line
	}
	if last := len(line) - 1; last >= 0 && line[last].Phase == phase && line[last].To.Equal(span.From) {
		line[last].To = span.To
		return line
	}
	return append(line, Segment{span, phase})
}

// paint gives a new phase to the time that lies in one of the spans and has one of the old phases.
func paint(line []Segment, spans []Span, phase Phase, old ...Phase) []Segment {
	if len(spans) == 0 {
		return line
	}
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.From.Compare(b.From) })
	painted := make([]Segment, 0, len(line))
	for _, rest := range line {
		for slices.Contains(old, rest.Phase) && len(spans) > 0 && spans[0].From.Before(rest.To) {
			if part := spans[0].Within(rest.Span); !part.Empty() {
				painted = extend(extend(painted, Span{rest.From, part.From}, rest.Phase), part, phase)
				rest.From = part.To
			}
			if spans[0].To.After(rest.To) {
				break
			}
			spans = spans[1:]
		}
		painted = extend(painted, rest.Span, rest.Phase)
	}
	return painted
}
