// Package projections builds read models from the status stream. Implement Projection, and run a
// Feed for it; docs/examples/projection is a whole program to copy.
package projections

import (
	"context"

	"github.com/fleetstream/fleetstream/events"
)

// Projection is a read model that stores its cursor with its data, so that it can stop anywhere.
// One Feed calls its methods, one at a time.
type Projection interface {
	// Cursor returns the cursor of the last batch applied, or the zero Cursor. The feed calls it
	// whenever it starts, and again after any error.
	Cursor(ctx context.Context) (events.Cursor, error)
	// Apply takes in a batch and its cursor, both or neither. A batch with Reset set replaces all
	// current state; its events may be older than ones that the projection has already seen.
	Apply(ctx context.Context, batch events.Batch) error
	// Drop forgets all data, and the cursor.
	Drop(ctx context.Context) error
}
