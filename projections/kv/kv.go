// Package kv keeps a shard's current state in the NATS KV bucket FLEET_STATE_<shard>.
//
// Every value but the cursor's is the latest status event about its key, in the shard's encoding:
//
//	cluster.<cluster>.health
//	cluster.<cluster>.spec
//	cluster.<cluster>.capacity
//	cluster.<cluster>.object.<kind>.<namespace>.<name>.<group>
//	cluster.<cluster>.endpoints.<namespace>.<service>        the service's counts and hash
//	cluster.<cluster>.endpoints.<namespace>.<service>.<id>   one endpoint, in added
//	group.<group>
//	cursor                                                   JSON: the last event applied
//
// In a key "." is written "=", an empty name "_", and any other byte but a letter, a digit or "-"
// as "_" and two hex digits.
package kv

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Projection implements projections.Projection. Hubs run it; there must be one writer for a shard.
type Projection struct {
	shard    streams.Shard
	bucket   streams.Handle
	encoding events.Encoding
	build    uint64
	// revision is the bucket's last. Each write expects it, so a writer that was replaced fails.
	revision uint64
}

// New returns the projection of the client's shard.
func New(c *client.Client) *Projection {
	return &Projection{shard: streams.Shard{JS: c.JetStream(), Name: c.Shard()}}
}

// Cursor implements projections.Projection.
func (p *Projection) Cursor(ctx context.Context) (events.Cursor, error) {
	status, err := p.shard.Status().Open(ctx)
	if err != nil {
		return events.Cursor{}, err
	}
	if p.bucket, err = p.shard.State().Open(ctx); err != nil {
		return events.Cursor{}, err
	}
	cursor, err := state.ReadCursor(ctx, p.shard, p.bucket)
	p.encoding, p.revision, p.build = status.Encoding(), p.bucket.State.LastSeq, cursor.Build
	if cursor.Format == 0 {
		p.build = p.revision
	}
	return cursor.Cursor, err
}

// Apply implements projections.Projection. A large batch takes several writes, with the cursor in
// the last. That is safe, because applying a batch again mends whatever part of it was written.
func (p *Projection) Apply(ctx context.Context, batch events.Batch) error {
	w := writes{Projection: p, values: map[string]events.Event{}}
	if batch.Reset {
		if err := w.deleteUnder(ctx, "*"); err != nil {
			return err
		}
	}
	for _, e := range batch.Events {
		if err := w.event(ctx, e); err != nil {
			return err
		}
	}
	msgs, err := w.messages()
	if err != nil {
		return err
	}
	cursor, err := json.Marshal(state.BucketCursor{Format: state.BucketFormat, Cursor: batch.Cursor, Time: batch.Time, Build: p.build})
	if err != nil {
		return err
	}
	msgs = append(msgs, &nats.Msg{Subject: state.Subject(p.shard, state.CursorKey), Data: cursor})
	for len(msgs) > 0 {
		n := streams.Fit(msgs)
		if p.revision, err = streams.AppendAfter(ctx, p.shard.JS.Conn(), p.revision, streams.Route(p.shard.JS, msgs[:n]...)); err != nil {
			return fmt.Errorf("write %s: %w", p.shard.StateBucket(), err)
		}
		msgs = msgs[n:]
	}
	return nil
}

// Drop implements projections.Projection.
func (p *Projection) Drop(ctx context.Context) error {
	bucket, err := p.shard.State().Open(ctx)
	if err != nil {
		return err
	}
	return bucket.Purge(ctx)
}
