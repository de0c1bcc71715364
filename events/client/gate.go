package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// throughGate returns the write of a site's or an operator's first n entries through the gate, in one round trip.
func (c *Client) throughGate(msgs []*nats.Msg) (n int, _ write) {
	entries := make([]batch.Entry, min(len(msgs), batch.MaxEntries))
	for i := range entries {
		entries[i] = batch.Entry{Type: events.ParseAddress(msgs[i].Subject).Type, Data: msgs[i].Data}
	}
	data, n := batch.Pack(entries)
	subject := auth.BatchSubject(c.shard.Name, c.holder.Name)
	if c.holder.Role == auth.Operator {
		subject = auth.OperatorBatchSubject(c.shard.Name)
	}
	return n, func(ctx context.Context) error {
		reply, err := c.inbox.request(ctx, c.shard.JS.Conn(), subject, data)
		if errors.Is(err, nats.ErrNoResponders) {
			return fmt.Errorf("no hub with --auth is serving shard %s", c.shard.Name)
		}
		if err != nil {
			return fmt.Errorf("send to the hub: %w", err)
		}
		return verdict(reply)
	}
}

// verdict reads the gate's answer.
func verdict(reply *nats.Msg) error {
	_, err := streams.ParseAck(reply.Data)
	no, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return err
	}
	switch no.Code {
	case batch.CodeRefused:
		return fmt.Errorf("%w: %s", ErrRefused, no.Description)
	case batch.CodeRevoked:
		return fmt.Errorf("%w: %s", ErrUnauthorized, no.Description)
	}
	if wait, err := time.ParseDuration(reply.Header.Get(batch.RetryHeader)); err == nil {
		return fmt.Errorf("%s: %w", no.Description, &backoff.RetryAfterError{Duration: wait})
	}
	return errors.New(no.Description)
}
