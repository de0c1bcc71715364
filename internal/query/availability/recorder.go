package availability

import (
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Recorder gathers in memory, from all the events of one fold, the facts that a hub keeps in SQL.
// The zero Recorder is ready to use.
type Recorder struct {
	// Until, if set, is the end of the window. Labels that a cluster takes later are passed over.
	Until time.Time
	// Condition is the type to record, or "" for Ready.
	Condition string

	clusters map[string]*Facts
	gaps     []Span
}

// Take notes one event.
func (r *Recorder) Take(e events.Event) {
	switch e := e.(type) {
	case *events.HealthEvent:
		f, change := r.cluster(e.Cluster), ChangeOf(e, r.Condition)
		if n := len(f.Changes); n == 0 || f.Changes[n-1].Phase != change.Phase || f.Changes[n-1].Cause != change.Cause {
			f.Changes = append(f.Changes, change)
		}
		if !e.Deleted && (r.Until.IsZero() || !e.Time.After(r.Until)) {
			f.Labels = e.Labels
		}
	case *events.SpecEvent:
		r.cluster(e.Cluster).Annotations = e.Annotations
	case *events.BackfillEvent:
		r.cluster(e.Cluster).AddBackfill(Span{e.From, e.To}, e.Status)
	case *events.GapEvent:
		r.gaps = append(r.gaps, Span{e.From, e.To})
		for _, change := range query.Reduce(e) { // a gap can only set the clock back
			r.setBack(change.To)
		}
	}
}

func (r *Recorder) cluster(name string) *Facts {
	if r.clusters == nil {
		r.clusters = map[string]*Facts{}
	}
	if r.clusters[name] == nil {
		r.clusters[name] = &Facts{Cluster: name, Condition: r.Condition}
	}
	return r.clusters[name]
}

// setBack moves all that a clock running ahead has stamped to the time that it was set back to.
func (r *Recorder) setBack(to time.Time) {
	cut := func(spans []Span) {
		for i := range spans {
			spans[i].To = query.Earlier(spans[i].To, to)
		}
	}
	cut(r.gaps)
	for _, f := range r.clusters {
		cut(f.SawUp)
		cut(f.SawDown)
		cut(f.SawUnknown)
		for i := range f.Changes {
			f.Changes[i].At = query.Earlier(f.Changes[i].At, to)
		}
	}
}

// AddTo counts every cluster in a report.
func (r *Recorder) AddTo(report *Report, window Span) {
	for _, f := range r.clusters {
		f.Gaps = r.gaps
		report.Add(*f, window)
	}
}
