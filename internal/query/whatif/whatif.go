// Package whatif compares what two folds of one log made of a condition. It reads no clock.
package whatif

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// Track notes each cluster's condition under one set of settings. The zero Track follows Ready.
type Track struct {
	Condition string

	moves map[string][]move
}

// move is a change of the condition's status. The status is empty before a first probe and after removal.
type move struct {
	at     time.Time
	status events.Status
}

// Take notes events of one fold, in order.
func (t *Track) Take(made []events.Event) {
	for _, e := range made {
		switch e := e.(type) {
		case *events.HealthEvent:
			status := e.Condition(cmp.Or(t.Condition, events.ConditionReady)).Status
			if e.Deleted || query.Conditions(e.Conditions).NeverProbed() {
				status = ""
			}
			t.move(e.Cluster, move{e.Time, status})
		case *events.GapEvent:
			if e.To.Before(e.From) {
				t.setBack(e.To)
			}
		}
	}
}

func (t *Track) move(cluster string, next move) {
	if t.moves == nil {
		t.moves = map[string][]move{}
	}
	if moves := t.moves[cluster]; len(moves) == 0 || moves[len(moves)-1].status != next.status {
		t.moves[cluster] = append(moves, next)
	}
}

func (t *Track) setBack(to time.Time) {
	for _, moves := range t.moves {
		for i := range moves {
			moves[i].at = query.Earlier(moves[i].at, to)
		}
	}
}

// Figures sum up the condition in a window.
type Figures struct {
	// Transitions counts changes of its status after a cluster's first probe.
	Transitions int `json:"transitions"`
	// Outages counts the stretches in which it was not True.
	Outages         int     `json:"outages"`
	NotReadyMinutes float64 `json:"notReadyMinutes"`

	notReady availability.Millis
}

func (f *Figures) add(other Figures) {
	f.Transitions, f.Outages, f.notReady = f.Transitions+other.Transitions, f.Outages+other.Outages, f.notReady+other.notReady
	f.NotReadyMinutes = f.notReady.Seconds() / 60
}

// measure returns a cluster's figures, and its outages that touch the window, with their true starts.
func (t *Track) measure(cluster string, window availability.Span) (f Figures, outages []availability.Span) {
	var last events.Status
	for _, m := range t.moves[cluster] {
		if m.at.After(window.To) {
			break
		}
		if last != "" && m.status != "" && !m.at.Before(window.From) {
			f.Transitions++
		}
		if failing(m.status) && !failing(last) {
			outages = append(outages, availability.Span{From: m.at, To: window.To})
		} else if failing(last) && !failing(m.status) {
			outages[len(outages)-1].To = m.at
		}
		last = m.status
	}
	outages = slices.DeleteFunc(outages, func(o availability.Span) bool { return o.From.Before(window.From) && !o.To.After(window.From) })
	for _, o := range outages {
		f.add(Figures{Outages: 1, notReady: o.Within(window).Length()})
	}
	return f, outages
}

func failing(status events.Status) bool { return status == events.False || status == events.Unknown }

// Outage is a stretch in which one cluster was not ready.
type Outage struct {
	Cluster string `json:"cluster"`
	availability.Span
}

// Delay tells how much later outages would have shown. It is negative if they show sooner.
type Delay struct {
	// Outages is the number that began in the window under both settings.
	Outages int                 `json:"outages"`
	Mean    availability.Millis `json:"meanSeconds"`
	Max     availability.Millis `json:"maxSeconds"`

	sum availability.Millis
}

func (d *Delay) add(before, after time.Time) {
	late := availability.Millis(after.UnixMilli() - before.UnixMilli())
	if d.Outages == 0 || late > d.Max {
		d.Max = late
	}
	d.Outages, d.sum = d.Outages+1, d.sum+late
	d.Mean = d.sum / availability.Millis(d.Outages)
}

// Effect is what other settings would have done to one cluster, or to all.
type Effect struct {
	Cluster string  `json:"cluster,omitempty"`
	Before  Figures `json:"before"`
	After   Figures `json:"after"`
	// Missed counts the outages that no outage under the other settings touches, and New the reverse.
	Missed int `json:"missedOutages"`
	New    int `json:"newOutages"`
}

// Diff is the comparison of two tracks.
type Diff struct {
	availability.Span
	Effect
	Delay Delay `json:"delay"`
	// MissedList has the longest outage first.
	MissedList []Outage `json:"missed"`
	// Clusters are those that differ: first by outages missed or new, then by transitions, then by time.
	Clusters []Effect `json:"clusters"`
}

// Compare compares what happened with what would have, in a window that includes its end.
func Compare(before, after *Track, window availability.Span) Diff {
	d := Diff{Span: window, MissedList: []Outage{}, Clusters: []Effect{}}
	for cluster := range before.moves { // no setting changes which clusters there are
		e := Effect{Cluster: cluster}
		var were, would []availability.Span
		e.Before, were = before.measure(cluster, window)
		e.After, would = after.measure(cluster, window)
		d.match(&e, were, would)
		d.Before.add(e.Before)
		d.After.add(e.After)
		d.Missed, d.New = d.Missed+e.Missed, d.New+e.New
		if e.Before != e.After || !slices.Equal(were, would) {
			d.Clusters = append(d.Clusters, e)
		}
	}
	slices.SortFunc(d.MissedList, func(a, b Outage) int {
		return cmp.Or(cmp.Compare(b.Length(), a.Length()), a.From.Compare(b.From), cmp.Compare(a.Cluster, b.Cluster))
	})
	slices.SortFunc(d.Clusters, func(a, b Effect) int {
		return cmp.Or(slices.Compare(b.weight(), a.weight()), cmp.Compare(a.Cluster, b.Cluster))
	})
	return d
}

func (e Effect) weight() []int64 {
	transitions, notReady := int64(e.After.Transitions-e.Before.Transitions), int64(e.After.notReady-e.Before.notReady)
	return []int64{int64(e.Missed + e.New), max(transitions, -transitions), max(notReady, -notReady)}
}

// match pairs a cluster's outages. Where one spans several of the other side's, only the first has a delay.
func (d *Diff) match(e *Effect, were, would []availability.Span) {
	paired := -1
	for _, outage := range were {
		switch i := firstTouching(would, outage); {
		case i < 0:
			e.Missed++
			d.MissedList = append(d.MissedList, Outage{e.Cluster, outage})
		case i > paired:
			if paired = i; !outage.From.Before(d.From) && !would[i].From.Before(d.From) && firstTouching(were, would[i]) == firstTouching(were, outage) {
				d.Delay.add(outage.From, would[i].From)
			}
		}
	}
	for _, outage := range would {
		if firstTouching(were, outage) < 0 {
			e.New++
		}
	}
}

// firstTouching returns the index of the first of some ordered spans that meets s, or -1.
func firstTouching(spans []availability.Span, s availability.Span) int {
	i, _ := slices.BinarySearchFunc(spans, s.From, func(span availability.Span, t time.Time) int { return span.To.Compare(t) })
	if i == len(spans) || spans[i].From.After(s.To) {
		return -1
	}
	return i
}
