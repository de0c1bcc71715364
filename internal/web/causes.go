package web

import (
	"context"
	"iter"
	"time"

	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/causes"
)

// leadingCauses show at once, and up to maxCauses on request.
const leadingCauses, maxCauses = 4, 30

// causeList is what is wrong with the clusters of a view, the largest first.
type causeList struct {
	Known bool
	All   []causes.Cause
	AsOf  time.Time
	// Rough says that they come from conditions alone, which name one object of each kind.
	Rough bool
}

// Leading returns the first few.
func (l causeList) Leading() []causes.Cause { return l.All[:min(len(l.All), leadingCauses)] }

// Further returns the next.
func (l causeList) Further() []causes.Cause {
	return l.All[len(l.Leading()):min(len(l.All), maxCauses)]
}

// Cut reports whether there are more still.
func (l causeList) Cut() bool { return len(l.All) > maxCauses }

// causes falls back on memory while history is away or slow.
func (s *server) causes(ctx context.Context, f *frame, fleets []*query.Fleet) causeList {
	ctx, cancel := f.briefly(ctx)
	defer cancel()
	q := api.Query{Selection: f.Query.Selection, At: f.Query.At, Cause: f.Query.Get("cause")}
	found, err := s.recentCauses.get(ctx, f.Query.On("", "selector", "name", "cause").With(), func(ctx context.Context) ([]causes.Cause, error) {
		answer, err := s.api.Causes(ctx, q)
		return answer.Items, err
	})
	if err == nil || f.Query.Past() {
		f.lacks("the causes", err)
		return causeList{Known: err == nil, All: found.Value, AsOf: found.AsOf}
	}
	var survey causes.Survey
	for c := range q.Clusters(fleets) {
		survey.Put(c)
	}
	return causeList{Known: true, All: causes.Narrow(survey.Causes(), q.Cause), Rough: true}
}

// narrow keeps the clusters that are members of the causes.
func (l causeList) narrow(clusters iter.Seq[*query.Cluster]) iter.Seq[*query.Cluster] {
	members := map[[2]string]bool{}
	for _, c := range l.All {
		for _, m := range c.Members {
			members[[2]string{m.Shard, m.Cluster}] = true
		}
	}
	return func(yield func(*query.Cluster) bool) {
		for c := range clusters {
			if members[[2]string{c.Shard, c.Name}] && !yield(c) {
				return
			}
		}
	}
}

// causeRows gives a template some causes, and the page that they are on.
type causeRows struct {
	*frame
	Rows []causes.Cause
}

// Rows returns them for a template.
func (p *fleetPage) Rows(list []causes.Cause) causeRows { return causeRows{&p.frame, list} }
