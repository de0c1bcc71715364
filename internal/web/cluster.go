package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/projections/live"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
)

// maxItems bounds the objects and the services on a page.
const maxItems = 100

type clusterPage struct {
	frame
	Name string
	// Cluster is nil if there is none, which Missing says, or if it could not be read.
	Cluster *live.Cluster
	Missing bool
	Shard   string
	verdict
	// Explanation is nil in the past: it comes from the fold.
	Explanation *api.Explanation
	Timeline    *timeline
	Transitions []transition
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
		s.render(w, http.StatusNotFound, missingTemplate, frame{})
		return
	}
	page, status := clusterPage{frame: s.open(r, "/v1/events?cluster="+url.QueryEscape(name)), Name: name}, http.StatusOK
	if page.Query.Past() {
		page.lacks("the past", s.recall(ctx, &page))
	} else {
		s.lookUp(ctx, &page)
	}
	if page.Missing {
		status = http.StatusNotFound
	}
	if page.Cluster != nil {
		s.describe(ctx, &page)
	}
	s.render(w, status, clusterTemplate, page)
}

// lookUp finds the cluster in the present, and has the fold explain it.
func (s *server) lookUp(ctx context.Context, p *clusterPage) {
	i := slices.IndexFunc(s.Shards, func(shard Shard) (found bool) {
		p.Cluster, found = shard.Fleet().Cluster(p.Name)
		return found
	})
	if p.Missing = i < 0; p.Missing {
		return
	}
	p.Shard = s.Shards[i].Name
	x, err := s.API.Explain(ctx, api.Query{Cluster: p.Name, Shards: []string{p.Shard}})
	if p.lacks("the explanation", err); err == nil {
		explained := *p.Cluster
		explained.Conditions = x.Conditions // the fold may be a moment ahead, and the page must agree with itself
		p.Cluster, p.Explanation = &explained, &x
	}
}

// recall finds the cluster in the past.
func (s *server) recall(ctx context.Context, p *clusterPage) error {
	answer, err := s.API.Cluster(ctx, api.Query{Cluster: p.Name, At: p.Query.At})
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Status == http.StatusNotFound {
		p.Missing = true
		return nil
	}
	var health struct {
		events.HealthEvent
		Shard string `json:"shard"`
	}
	if err := cmp.Or(err, json.Unmarshal(answer.Item, &health)); err != nil {
		return err
	}
	p.checkHistory(answer.Meta)
	p.Shard = health.Shard
	p.Cluster = &live.Cluster{Name: p.Name, Version: health.Version, Labels: sorted(health.Labels), Conditions: health.Conditions}
	return nil
}

// describe adds all that comes from history. A database that is away takes only that from the page.
func (s *server) describe(ctx context.Context, p *clusterPage) {
	ctx, cancel := context.WithTimeout(ctx, extraTimeout)
	defer cancel()
	p.verdict = verdictOf(p.Cluster.Conditions)
	var errs [4]error
	p.Disrupted, errs[0] = s.disruptions(ctx, p.Query.At)
	p.Disrupted = slices.DeleteFunc(p.Disrupted, func(d disruption) bool {
		members, err := labels.Parse(d.Selector)
		return err != nil || d.Shard != p.Shard || !p.Cluster.Matches(members)
	})
	p.Timeline, errs[1] = s.timeline(ctx, p)
	p.Transitions, errs[2] = s.transitions(ctx, p.Query.On(""), p.Name)
	errs[3] = s.read(ctx, func(shard string, v *sqlstore.View) {
		if shard == p.Shard {
			p.Contents = readContents(v, p)
		}
	})
	if errs[3] != nil {
		p.Contents = nil
	}
	p.lacks("all of the cluster's history and contents", cmp.Or(errs[:]...))
}

func readContents(v *sqlstore.View, p *clusterPage) *contents {
	c := &contents{
		Objects:  top[*events.ObjectEvent]{limit: maxItems, compare: func(a, b *events.ObjectEvent) int { return int(tone(a.Status) - tone(b.Status)) }},
		Services: top[service]{limit: maxItems, compare: func(a, b service) int { return int(a.State() - b.State()) }},
	}
	for e := range latest[*events.ObjectEvent](v, events.TypeObject, p.Name, p.Query.At) {
		c.Objects.add(e)
	}
	for e := range latest[*events.EndpointsEvent](v, events.TypeEndpoints, p.Name, p.Query.At) {
		c.Services.add(service{e.Namespace, e.Service, e.Backends})
	}
	for e := range latest[*events.CapacityEvent](v, events.TypeCapacity, p.Name, p.Query.At) {
		c.Capacity = &capacity{e}
	}
	return c
}

type service struct {
	Namespace, Name string
	events.Backends
}

// State returns the state in whose colour and sign the service is drawn.
func (s service) State() state {
	switch {
	case s.Total == 0:
		return unknown
	case s.Ready == 0:
		return notReady
	case s.Ready < s.Total-s.Terminating:
		return unhealthy
	}
	return healthy
}
