package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/session"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
)

// maxItems bounds the objects and the services on a page.
const maxItems = 100

type clusterPage struct {
	frame
	Name string
	// Cluster is nil if there is none, which Missing says, or if it could not be read.
	Cluster *query.Cluster
	Missing bool
	// Explanation is nil in the past: it comes from the fold.
	Explanation *api.Explanation
	Timeline    *timeline
	// Contents is nil while the database is away.
	Contents *contents
}

// contents is what a cluster holds, the worst first.
type contents struct {
	Objects  top[*events.ObjectEvent]
	Services top[service]
	Capacity *capacity
}

func (s *server) serveCluster(w http.ResponseWriter, r *http.Request) {
	ctx, name := r.Context(), r.PathValue("cluster")
	if events.ValidateClusterName(name) != nil {
		s.render(w, http.StatusNotFound, missingTemplate, frame{Visitor: session.VisitorOf(r)})
		return
	}
	page, status := clusterPage{frame: s.open(r, "/v1/events?cluster="+url.QueryEscape(name)), Name: name}, http.StatusOK
	fleets := s.fleets(ctx, &page.frame, name)
	page.Missing = fleets != nil && !slices.ContainsFunc(fleets, func(fleet *query.Fleet) (found bool) {
		page.Cluster, found = fleet.Cluster(name)
		return found
	})
	page.Disrupted = slices.DeleteFunc(page.Disrupted, func(g query.Group) bool { return page.Cluster == nil || !g.Has(page.Cluster) })
	if page.Missing {
		status = http.StatusNotFound
	}
	if page.Cluster != nil {
		s.describe(ctx, &page)
		s.explain(ctx, &page)
	}
	s.render(w, status, clusterTemplate, page)
}

// explain asks the fold, which knows only the present.
func (s *server) explain(ctx context.Context, p *clusterPage) {
	if p.Query.Past() {
		return
	}
	x, err := s.api.Explain(ctx, p.about())
	if p.lacks("the explanation", err); err == nil { // the fold may be a moment ahead, and the page must agree with itself
		p.Cluster, p.Explanation = p.Cluster.With(x.Conditions), &x
	}
}

// about returns a query of the page's cluster.
func (p *clusterPage) about() api.Query {
	return api.Query{Shards: []string{p.Cluster.Shard}, Selection: query.Selection{Cluster: p.Name}}
}

// describe adds all that comes from history. A database that is away takes only that from the page.
func (s *server) describe(ctx context.Context, p *clusterPage) {
	ctx, cancel := context.WithTimeout(ctx, extraTimeout)
	defer cancel()
	var errs [4]error
	if one := []*query.Cluster{p.Cluster}; !p.Query.Past() {
		errs[3] = s.api.Complete(ctx, one, time.Time{})
		p.Cluster = one[0]
	}
	p.Timeline, errs[0] = s.timeline(ctx, p)
	p.Transitions, errs[1] = s.api.Transitions(ctx, api.Query{Selection: p.about().Selection, At: p.Query.At, Limit: maxTransitions})
	c := &contents{
		Objects:  top[*events.ObjectEvent]{limit: maxItems, compare: func(a, b *events.ObjectEvent) int { return int(tone(a.Status) - tone(b.Status)) }},
		Services: top[service]{limit: maxItems, compare: func(a, b service) int { return int(a.State() - b.State()) }},
	}
	if errs[2] = s.api.Contents(ctx, p.Cluster, p.Query.At, c.add); errs[2] == nil {
		p.Contents = c
	}
	p.lacks("all of the cluster's history and contents", cmp.Or(errs[:]...))
}

func (c *contents) add(e events.Event) {
	switch e := e.(type) {
	case *events.ObjectEvent:
		c.Objects.add(e)
	case *events.EndpointsEvent:
		c.Services.add(service{e.Namespace, e.Service, e.Backends})
	case *events.CapacityEvent:
		c.Capacity = &capacity{e}
	}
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
