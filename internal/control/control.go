// Package control lets a command ask a shard's writing hub for what the streams do not hold, by
// NATS request. Nothing here changes status: all that does goes through the log.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrNoHub means that no hub holds the shard's lease.
var ErrNoHub = errors.New("no hub is serving this shard")

// Call is one kind of request, on the subject fleet.<shard>.hub.<name>.
type Call[Request, Reply any] string

// None is the request or the reply of a call that needs none.
type None struct{}

type envelope[Reply any] struct {
	Reply Reply  `json:"reply"`
	Error string `json:"error,omitempty"`
}

func (c Call[Request, Reply]) subject(shard string) string {
	return "fleet." + shard + ".hub." + string(c)
}

// Ask sends a request. It waits 10 s unless ctx has a deadline.
func (c Call[Request, Reply]) Ask(ctx context.Context, nc *nats.Conn, shard string, request Request) (Reply, error) {
	return c.askAt(ctx, nc, c.subject(shard), shard, request)
}

func (c Call[Request, Reply]) askAt(ctx context.Context, nc *nats.Conn, subject, shard string, request Request) (Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	var answer envelope[Reply]
	data, err := json.Marshal(request)
	if err != nil {
		return answer.Reply, err
	}
	m, err := nc.RequestWithContext(ctx, subject, data)
	if errors.Is(err, nats.ErrNoResponders) {
		err = ErrNoHub
	}
	if err == nil {
		err = json.Unmarshal(m.Data, &answer)
	}
	if err != nil {
		return answer.Reply, fmt.Errorf("ask shard %s for %s: %w", shard, c, err)
	}
	if answer.Error != "" {
		return answer.Reply, errors.New(answer.Error)
	}
	return answer.Reply, nil
}

// Serve answers requests, one at a time, from now until ctx ends. It does not block.
func (c Call[Request, Reply]) Serve(ctx context.Context, nc *nats.Conn, shard string, handle func(context.Context, Request) (Reply, error)) error {
	sub, err := nc.QueueSubscribe(c.subject(shard), "hubs", func(m *nats.Msg) {
		var request Request
		var answer envelope[Reply]
		err := json.Unmarshal(m.Data, &request)
		if err == nil {
			answer.Reply, err = handle(ctx, request)
		}
		if err != nil {
			answer.Error = err.Error()
		}
		if err := respond(m, answer); err != nil {
			_ = respond(m, envelope[Reply]{Error: err.Error()}) // if that fails too, the caller times out
		}
	})
	if err != nil {
		return fmt.Errorf("serve %s: %w", c, err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	return nil
}

func respond[Reply any](m *nats.Msg, answer envelope[Reply]) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return m.Respond(data)
}
