package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// ErrRefused marks an entry that will never be accepted, so that sending it again is no use.
var ErrRefused = errors.New("refused")

// Publish appends entries to the log in order, and returns once all are stored. It retries until
// ctx ends, also when a site is over its rate. If one is invalid, or is not the credentials' to
// write, it returns ErrRefused and sends none. If the credentials are no good it returns
// ErrUnauthorized, while the client keeps dialling.
//
// An entry can be stored and its acknowledgement lost, in which case the log holds it twice. Set
// its Origin, and the fold takes it once.
func (c *Client) Publish(ctx context.Context, entries ...events.Entry) error {
	msgs := make([]*nats.Msg, len(entries))
	for i, e := range entries {
		var err error
		if msgs[i], err = c.message(e); err != nil {
			return fmt.Errorf("entry %d is %w: %w", i+1, ErrRefused, err)
		}
	}
	for len(msgs) > 0 {
		next := c.direct
		if c.holder.Role.Gated() {
			next = c.throughGate
		}
		n, write := next(msgs)
		if err := c.retry(ctx, write); err != nil {
			return err
		}
		msgs = msgs[n:]
	}
	return nil
}

func (c *Client) message(e events.Entry) (*nats.Msg, error) {
	if e.Payload == nil {
		return nil, errors.New("it has no payload")
	}
	t := e.Payload.EntryType()
	if t == events.EntryResync {
		return nil, errors.New("only a hub writes a resync")
	}
	if t.Channel() == events.ChannelAgent {
		if err := events.ValidateClusterName(e.Cluster); err != nil {
			return nil, err
		}
	}
	if err := c.holder.MayPublish(c.shard.Name, e); err != nil {
		return nil, err
	}
	data, err := events.Msgpack.EncodePayload(e.Payload)
	return &nats.Msg{Subject: events.EntrySubject(c.shard.Name, e.Cluster, t), Data: data}, err
}

// write is one attempt to store some entries, all or none.
type write func(context.Context) error

// direct returns the write of the first n entries straight into the log.
func (c *Client) direct(msgs []*nats.Msg) (n int, _ write) {
	n = streams.Fit(msgs)
	return n, func(ctx context.Context) error {
		_, err := streams.Append(ctx, c.shard.JS.Conn(), msgs[:n])
		return err
	}
}

// retry repeats a write until it succeeds, can never succeed, or ctx ends.
func (c *Client) retry(ctx context.Context, try write) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	var last error
	timeout := 5 * time.Second
	_, err := backoff.Retry(ctx, func() (done struct{}, err error) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err = try(attempt); err == nil {
			return done, nil
		}
		if attempt.Err() != nil {
			timeout = min(2*timeout, 2*time.Minute) // the link may just be slow
		}
		if final := c.final(err); final != nil {
			return done, backoff.Permanent(final)
		}
		if ctx.Err() == nil {
			last = err
		}
		return done, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil && last != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; gave up: %w", last, err)
	}
	return err
}

// final returns the error with which to give up after a failed request, or nil to try again.
func (c *Client) final(err error) error {
	if errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, ErrRefused) || errors.Is(err, ErrUnauthorized) {
		return err
	}
	if nc := c.shard.JS.Conn(); !nc.IsConnected() {
		return unauthorized(nc.LastError())
	}
	return nil
}
