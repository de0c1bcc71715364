// Package live keeps the latest health of a shard's clusters and groups in memory, for metrics,
// alerts and the web page.
package live

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/projections"
)

// Fleet is a shard after one batch of events. It never changes, so a reader takes no lock and may
// keep it for as long as it needs.
type Fleet struct {
	// Cursor, Epoch and Time are those of the last event applied.
	Cursor events.Cursor
	Epoch  uint64
	Time   time.Time

	clusters *btree.Map[string, *Cluster]
	groups   *btree.Map[string, Group]
}

func emptyFleet() Fleet {
	return Fleet{clusters: new(btree.Map[string, *Cluster]), groups: new(btree.Map[string, Group])}
}

// Len returns the number of clusters.
func (f *Fleet) Len() int { return f.clusters.Len() }

// Cluster looks up a cluster.
func (f *Fleet) Cluster(name string) (*Cluster, bool) { return f.clusters.Get(name) }

// Clusters yields every cluster, by name.
func (f *Fleet) Clusters() iter.Seq[*Cluster] {
	return func(yield func(*Cluster) bool) {
		f.clusters.Scan(func(_ string, c *Cluster) bool { return yield(c) })
	}
}

// Group looks up a group.
func (f *Fleet) Group(name string) (Group, bool) { return f.groups.Get(name) }

// Groups returns every group, by name.
func (f *Fleet) Groups() []Group { return f.groups.Values() }

// Projection implements projections.Projection.
type Projection struct {
	// draft belongs to the feed. It shares with shown all but the tree nodes that a batch touches.
	draft Fleet
	words words
	shown atomic.Pointer[Fleet]
}

// New returns an empty projection.
func New() *Projection {
	p := &Projection{draft: emptyFleet(), words: words{}}
	p.show()
	return p
}

// FeedConfig says how the projection is to be fed.
func (p *Projection) FeedConfig() projections.Config {
	return projections.Config{
		Projection: p, SkipHistory: true, Pace: 50 * time.Millisecond,
		Types: []events.EventType{events.TypeHealth, events.TypeGroup},
	}
}

// Fleet returns the latest state. It may be called from any goroutine, and returns the same
// pointer until the next batch.
func (p *Projection) Fleet() *Fleet { return p.shown.Load() }

// Cursor implements projections.Projection.
func (p *Projection) Cursor(context.Context) (events.Cursor, error) { return p.draft.Cursor, nil }

// Apply implements projections.Projection.
func (p *Projection) Apply(_ context.Context, batch events.Batch) error {
	if batch.Reset {
		p.draft = emptyFleet()
	}
	for _, e := range batch.Events {
		p.take(e)
	}
	p.draft.Cursor, p.draft.Time = batch.Cursor, batch.Time
	p.show()
	return nil
}

// Drop implements projections.Projection.
func (p *Projection) Drop(ctx context.Context) error { return p.Apply(ctx, events.Batch{Reset: true}) }

func (p *Projection) take(e events.Event) {
	p.draft.Epoch = e.Head().Epoch
	switch e := e.(type) {
	case *events.HealthEvent:
		if e.Deleted {
			p.draft.clusters.Delete(e.Cluster)
		} else {
			p.draft.clusters.Set(e.Cluster, p.words.cluster(e))
		}
	case *events.GroupEvent:
		if e.Deleted {
			p.draft.groups.Delete(e.Group)
		} else {
			p.draft.groups.Set(e.Group, newGroup(e))
		}
	}
}

func (p *Projection) show() {
	shown := p.draft
	shown.clusters, shown.groups = p.draft.clusters.Copy(), p.draft.groups.Copy()
	p.shown.Store(&shown)
}
