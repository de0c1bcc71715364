// Package live keeps the latest health of a shard's clusters and groups in memory, for metrics,
// alerts and the web page.
package live

import (
	"context"
	"sync/atomic"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Projection implements projections.Projection.
type Projection struct {
	// draft belongs to the feed.
	draft *query.Fleet
	shown atomic.Pointer[query.Fleet]
}

// New returns an empty projection.
func New(shard string) *Projection {
	p := &Projection{draft: query.NewFleet(shard)}
	p.shown.Store(p.draft.Snapshot())
	return p
}

// Fleet returns the state after the latest batch. It never changes, so any goroutine may keep it.
func (p *Projection) Fleet() *query.Fleet { return p.shown.Load() }

// Cursor implements projections.Projection.
func (p *Projection) Cursor(context.Context) (events.Cursor, error) { return p.draft.Cursor, nil }

// Apply implements projections.Projection.
func (p *Projection) Apply(_ context.Context, batch events.Batch) error {
	p.draft.Apply(batch)
	p.shown.Store(p.draft.Snapshot())
	return nil
}

// Drop implements projections.Projection.
func (p *Projection) Drop(ctx context.Context) error { return p.Apply(ctx, events.Batch{Reset: true}) }
