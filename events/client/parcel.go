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
	"github.com/fleetstream/fleetstream/internal/access/parcel"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// parcel returns the write of a site's first n entries through the gate, in one round trip.
func (c *Client) parcel(msgs []*nats.Msg) (n int, _ write) {
	entries := make([]parcel.Entry, min(len(msgs), parcel.MaxEntries))
	for i := range entries {
		entries[i] = parcel.Entry{Type: events.ParseAddress(msgs[i].Subject).Type, Data: msgs[i].Data}
	}
	data, n := parcel.Pack(entries)
	return n, func(ctx context.Context) error {
		reply, err := c.shard.JS.Conn().RequestWithContext(ctx, auth.ParcelSubject(c.shard.Name, c.holder.Name), data)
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
	case parcel.CodeRefused:
		return fmt.Errorf("%w: %s", ErrRefused, no.Description)
	case parcel.CodeRevoked:
		return fmt.Errorf("%w: %s", ErrUnauthorized, no.Description)
	}
	if wait, err := time.ParseDuration(reply.Header.Get(parcel.RetryHeader)); err == nil {
		return fmt.Errorf("%s: %w", no.Description, &backoff.RetryAfterError{Duration: wait})
	}
	return errors.New(no.Description)
}
