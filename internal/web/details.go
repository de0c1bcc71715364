package web

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
)

const (
	// A page has maxTransitions, and maxOlder pages follow it.
	maxTransitions, maxOlder = 15, 300
	maxDisrupted             = 8
)

// disruption is a group that is Disrupted.
type disruption struct {
	query.Group
	// Over says that its mass silence has ended. History tells when, and so when Disrupted Ends.
	Over            bool
	Recovered, Ends time.Time
}

func (s *server) noteDisrupted(ctx context.Context, f *frame, fleets []*query.Fleet, shown func(query.Group) bool) {
	f.Disrupted = top[*disruption]{limit: maxDisrupted, compare: func(a, b *disruption) int {
		return cmp.Or(falseFirst(a.Over, b.Over), b.Clusters-a.Clusters)
	}}
	for _, fleet := range fleets {
		for _, g := range fleet.Disrupted() {
			if shown(g) {
				f.Disrupted.add(&disruption{Group: g, Over: !query.MassSilence(g.GroupEvent)})
			}
		}
	}
	ctx, cancel := f.briefly(ctx)
	defer cancel()
	for _, d := range f.Disrupted.Items {
		if d.Over {
			d.Recovered, d.Ends, _ = s.api.Recovery(ctx, d.Group, f.Time) // the banner stands without them
		}
	}
}

// Recovering reports whether every group that is Disrupted has recovered.
func (f *frame) Recovering() bool {
	return !slices.ContainsFunc(f.Disrupted.Items, func(d *disruption) bool { return !d.Over })
}

// complete adds to the clusters on a page what history and the fold know of them.
func (s *server) complete(ctx context.Context, f *frame, clusters []*query.Cluster) {
	ctx, cancel := f.briefly(ctx)
	defer cancel()
	if err := s.api.Complete(ctx, clusters, f.Query.At); f.Query.Past() { // the present stands without it
		f.lacks("the reasons", err)
	}
	f.windows = map[string][]*events.Maintenance{}
	for i, c := range clusters {
		var probed time.Time
		if c.Silent() && !f.Query.Past() {
			probed = s.api.LastProbe(c)
		}
		clusters[i] = f.aged(c, probed)
		if _, read := f.windows[c.Shard]; c.Phase == query.Maintenance && !read {
			windows, err := s.api.Windows(ctx, c.Shard, f.Query.At)
			f.windows[c.Shard] = windows
			f.lacks("the maintenance windows", err)
		}
	}
}

// aged has a silent cluster say for how long. The time of its last probe is zero if that is not known.
func (f *frame) aged(c *query.Cluster, probed time.Time) *query.Cluster {
	switch by := c.ProbedBy(); {
	case by.IsZero():
		return c
	case probed.IsZero():
		return c.SilentFor("at least " + length(f.Time.Sub(by)))
	}
	return c.SilentFor(length(f.Time.Sub(probed)))
}

// Windows words the maintenance windows that a cluster is in.
func (f *frame) Windows(c *query.Cluster) (texts []string) {
	for _, w := range c.OpenWindows(f.windows[c.Shard], f.Time) {
		end := "it is ended"
		if w.End != nil {
			end = f.Stamp(w.End.Time)
		}
		texts = append(texts, w.Name+", until "+end)
	}
	return texts
}

// feed is a page of transitions.
type feed struct {
	Known        bool
	Items        []sqlstore.Transition
	Newer, Older string
}

func (s *server) transitions(ctx context.Context, f *frame, picked query.Selection) {
	ctx, cancel := f.briefly(ctx)
	defer cancel()
	older, _ := strconv.Atoi(f.Query.Get("older")) // anything else is the newest
	older = max(0, min(older, maxOlder))
	skip := older * maxTransitions
	list, err := s.api.Transitions(ctx, api.Query{Selection: picked, At: f.Query.At, Limit: skip + maxTransitions + 1})
	f.lacks("transitions", err)
	turn := func(to int) string { return f.Query.With("older", strconv.Itoa(to), "page", f.Query.Get("page")) }
	f.Transitions = feed{Known: err == nil, Items: list[min(len(list), skip):min(len(list), skip+maxTransitions)]}
	if older > 0 {
		f.Transitions.Newer = turn(older - 1)
	}
	if len(list) > skip+maxTransitions && older < maxOlder {
		f.Transitions.Older = turn(older + 1)
	}
}
