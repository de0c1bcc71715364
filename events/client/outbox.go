package client

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
)

// ErrOutboxFull means that an entry was not taken, and can be once others have been delivered.
var ErrOutboxFull = outbox.ErrFull

// OutboxConfig describes an outbox. Dir and Cluster are required.
type OutboxConfig struct {
	// Dir is a folder that no other process uses. It is created if need be.
	Dir string
	// Cluster is the sender of every entry.
	Cluster string
	// MaxBytes bounds the folder. The default is 64 MiB.
	MaxBytes int64
	// ProbeInterval is how often the program adds a probe, if it adds any. The default is 10 s.
	ProbeInterval time.Duration
	// Log is told of entries that are set aside, and of trouble with the link. The zero Log is silent.
	Log zerolog.Logger
}

// Outbox keeps one cluster's entries on disk until the hub has acknowledged them, as
// fleetstream-agent does. Of each object, slice, node and check that waits it keeps the latest
// state, and it folds equal probes into a span. It sets each entry's Origin and each probe's age.
// Of probes that only repeat, every second is sent without an acknowledgement, and the next speaks for it.
// It is safe for concurrent use.
type Outbox struct {
	box  *outbox.Outbox
	link outbox.Link
}

// OpenOutbox opens an outbox that delivers through c. To start while the hub is out of reach,
// connect with Config.Wait.
func (c *Client) OpenOutbox(cfg OutboxConfig) (*Outbox, error) {
	if err := events.ValidateClusterName(cfg.Cluster); err != nil {
		return nil, err
	}
	if err := c.holder.MayReport(c.shard.Name, cfg.Cluster); err != nil {
		return nil, err // every entry would be set aside
	}
	box, err := outbox.Open(outbox.Config{Dir: cfg.Dir, Cluster: cfg.Cluster, MaxBytes: cfg.MaxBytes, Interval: cfg.ProbeInterval, Log: cfg.Log})
	if err != nil {
		return nil, err
	}
	nc := c.JetStream().Conn()
	return &Outbox{box, outbox.Link{
		Cluster: cfg.Cluster, Conn: nc, Publish: c.Publish, Send: outbox.Sending(c.shard.Name, nc.Publish), Refused: ErrRefused, Clustered: c.shard.Clustered,
	}}, nil
}

// Add queues payloads in order, without waiting for the hub. They are on disk when it returns,
// apart from a probe that repeats the one before it.
//
// An invalid payload gives ErrRefused, and one for which there is no room ErrOutboxFull. Those
// before it are then queued, and adding them again does no harm. The end of a sync is sent only
// if its begin and all its writes were taken since the outbox was opened.
func (o *Outbox) Add(payloads ...events.AgentPayload) error {
	for i, p := range payloads {
		if p == nil {
			return fmt.Errorf("entry %d is %w: it has no payload", i+1, ErrRefused)
		}
	}
	for i, p := range payloads {
		if _, invalid := events.Msgpack.EncodePayload(p); invalid != nil {
			// The outbox sets this one aside, and holds back the end of a sync that it was part of.
			if _, err := o.box.Add(payloads[:i+1]...); err != nil {
				return err
			}
			return fmt.Errorf("entry %d is %w: %w", i+1, ErrRefused, invalid)
		}
	}
	_, err := o.box.Add(payloads...)
	return err
}

// Run delivers entries until ctx ends, and then returns nil. It redials the client's connection
// if that stops answering, and fails if it is closed. Only one Run may be active.
func (o *Outbox) Run(ctx context.Context) error { return o.box.Run(ctx, o.link) }

// Len returns the number of entries that the hub has not yet acknowledged.
func (o *Outbox) Len() int { return o.box.Len() }

// Close frees the folder. What waits is sent by the next Outbox that opens it. End Run first.
func (o *Outbox) Close() error { return o.box.Close() }
