package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
)

// maxItems bounds the objects and the services on a page, and maxCulprits those under one fault.
const maxItems, maxCulprits = 100, 5

type clusterPage struct {
	frame
	Name string
	// Cluster is nil if there is none, which Missing says, or if it could not be read.
	Cluster *query.Cluster
	Missing bool
	// Removed is when a missing cluster was, or zero.
	Removed time.Time
	// Explanation is nil in the past: it comes from the fold.
	Explanation *api.Explanation
	Annotations map[string]string
	Faults      []*fault
	Timeline    *timeline
	// Chosen is the stretch that was asked for, and Then the one at the page's time.
	Chosen, Then stretch
	// Contents is nil while the database is away.
	Contents *contents
}

// fault is a condition that counts against the cluster, with what is behind it.
type fault struct {
	query.Fault
	Objects  top[*events.ObjectEvent]
	Services top[service]
}

// contents is what a cluster holds, the worst first.
type contents struct {
	Objects  top[object]
	Services top[service]
	Capacity *capacity
}

func (s *server) serveCluster(w http.ResponseWriter, r *http.Request, f frame) {
	ctx, name := r.Context(), r.PathValue("cluster")
	if events.ValidateClusterName(name) != nil {
		s.render(w, http.StatusNotFound, missingTemplate, &frame{Visitor: f.Visitor})
		return
	}
	page, status := &clusterPage{frame: f, Name: name}, http.StatusOK
	s.follow(&page.frame, "/v1/events?cluster="+url.QueryEscape(name))
	fleets := s.fleets(ctx, &page.frame, name)
	page.Missing = fleets != nil && !slices.ContainsFunc(fleets, func(fleet *query.Fleet) (found bool) {
		page.Cluster, found = fleet.Cluster(name)
		return found
	})
	if page.Missing {
		status = http.StatusNotFound
		s.trace(ctx, page)
	}
	if page.Cluster != nil {
		page.Gaps = slices.DeleteFunc(page.Gaps, func(gap api.Gap) bool { return gap.Shard != page.Cluster.Shard })
		s.noteDisrupted(ctx, &page.frame, fleets, func(g query.Group) bool { return g.Has(page.Cluster) })
		s.explain(ctx, page)
		s.describe(ctx, page)
	}
	s.render(w, status, clusterTemplate, page)
}

// trace tells a cluster that was removed from a mistyped name.
func (s *server) trace(ctx context.Context, p *clusterPage) {
	ctx, cancel := p.briefly(ctx)
	defer cancel()
	removed, err := s.api.Removed(ctx, p.Name, p.Query.At)
	p.Removed = removed
	p.lacks("whether it was removed", err)
}

// LastState returns the address of the last whole second before the cluster was removed.
func (p *clusterPage) LastState() string {
	return p.Query.Moved(p.Removed.Add(-time.Millisecond).Truncate(time.Second))
}

// explain asks the fold, which knows only the present.
func (s *server) explain(ctx context.Context, p *clusterPage) {
	if !p.Query.Past() {
		x, err := s.api.Explain(ctx, p.about())
		if p.lacks("the explanation", err); err == nil { // the fold may be a moment ahead, and the page must agree with itself
			p.Cluster, p.Explanation, p.Annotations = p.Cluster.With(x.Conditions), &x, x.Annotations
		}
	}
	one := []*query.Cluster{p.Cluster}
	s.complete(ctx, &p.frame, one)
	p.Cluster = one[0]
	for _, f := range p.Cluster.Faults() {
		if f.Condition != events.ConditionReady || p.Cluster.Phase == query.Maintenance { // else the heading has said it
			p.Faults = append(p.Faults, &fault{f, firstOf[*events.ObjectEvent](maxCulprits), firstOf[service](maxCulprits)})
		}
	}
}

// about returns a query of the page's cluster.
func (p *clusterPage) about() api.Query {
	return api.Query{Shards: []string{p.Cluster.Shard}, Selection: query.Selection{Cluster: p.Name}}
}

// describe adds all that comes from history. A database that is away takes only that from the page.
func (s *server) describe(ctx context.Context, p *clusterPage) {
	s.transitions(ctx, &p.frame, p.about().Selection)
	ctx, cancel := p.briefly(ctx)
	defer cancel()
	p.Contents = &contents{
		Objects:  top[object]{limit: maxItems, compare: func(a, b object) int { return int(a.State() - b.State()) }},
		Services: top[service]{limit: maxItems, compare: func(a, b service) int { return int(a.State() - b.State()) }},
	}
	err := s.api.Contents(ctx, p.Cluster, p.Query.At, p.add)
	if p.lacks("the cluster's contents", err); err != nil {
		p.Contents = nil
	}
	p.Timeline, err = s.timeline(ctx, p)
	p.lacks("the timeline", cmp.Or(err, s.stretches(ctx, p)))
}

func (p *clusterPage) add(e events.Event) {
	behind := slices.IndexFunc(p.Faults, func(f *fault) bool { return f.Behind(e) })
	switch e := e.(type) {
	case *events.ObjectEvent:
		if p.Contents.Objects.add(object{e}); behind >= 0 {
			p.Faults[behind].Objects.add(e)
		}
	case *events.EndpointsEvent:
		s := service{e.Namespace, e.Service, e.Backends}
		if p.Contents.Services.add(s); behind >= 0 {
			p.Faults[behind].Services.add(s)
		}
	case *events.CapacityEvent:
		p.Contents.Capacity = &capacity{e}
	case *events.SpecEvent:
		p.Annotations = e.Annotations
	}
}

// LastKnown reports whether a condition rests on what a cluster said before it fell silent.
func (p *clusterPage) LastKnown(c events.Condition) bool {
	return p.Cluster.Silent() && !slices.Contains([]string{events.ConditionReady, events.ConditionHealthy, events.ConditionMaintenance, events.ConditionFlapping}, c.Type)
}

type object struct{ *events.ObjectEvent }

// State returns the phase in whose colour and sign the object is drawn. Absent is no colour.
func (o object) State() query.Phase {
	if o.Uncounted {
		return query.Absent
	}
	return tone(o.Status)
}

type service struct {
	Namespace, Name string
	events.Backends
}

// State returns the phase in whose colour and sign the service is drawn.
func (s service) State() query.Phase {
	switch {
	case s.Total == 0:
		return query.Unknown
	case s.Ready == 0:
		return query.NotReady
	case s.Ready < s.Total-s.Terminating:
		return query.Unhealthy
	}
	return query.Healthy
}
