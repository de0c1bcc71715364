package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/streams"
)

// ErrRefused marks an entry that will never be accepted, so that sending it again is no use.
var ErrRefused = errors.New("refused")

// Publish appends entries to the log in order, and returns once all are stored. It retries until
// ctx ends. If one is invalid it returns ErrRefused and sends none.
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
		n := streams.Fit(msgs)
		if err := c.send(ctx, msgs[:n]); err != nil {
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
	if t.Channel() == events.ChannelAgent {
		if err := events.ValidateClusterName(e.Cluster); err != nil {
			return nil, err
		}
	}
	data, err := events.Msgpack.EncodePayload(e.Payload)
	return &nats.Msg{Subject: events.EntrySubject(c.shard.Name, e.Cluster, t), Data: data}, err
}

func (c *Client) send(ctx context.Context, msgs []*nats.Msg) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, 2*time.Second
	var last error
	patience := 5 * time.Second
	_, err := backoff.Retry(ctx, func() (uint64, error) {
		attempt, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		seq, err := streams.Append(attempt, c.shard.JS.Conn(), msgs)
		if attempt.Err() != nil {
			patience = min(2*patience, 2*time.Minute) // the link may just be slow
		}
		if errors.Is(err, nats.ErrConnectionClosed) {
			return 0, backoff.Permanent(err)
		}
		if ctx.Err() == nil {
			last = err
		}
		return seq, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil && last != nil && ctx.Err() != nil {
		return fmt.Errorf("%w, after: %w", err, last)
	}
	return err
}
