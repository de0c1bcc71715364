package client

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// inbox makes requests to the gate under a short reply subject. That of nats.go is 31 bytes, and travels
// twice: a tenth of an idle site's traffic.
type inbox struct {
	mu      sync.Mutex
	prefix  string
	count   uint64
	waiting map[string]chan *nats.Msg
}

func (in *inbox) request(ctx context.Context, nc *nats.Conn, subject string, data []byte) (*nats.Msg, error) {
	answer := make(chan *nats.Msg, 1)
	reply, err := in.expect(nc, answer)
	if err != nil {
		return nil, err
	}
	defer in.take(reply)
	if err := nc.PublishRequest(subject, reply, data); err != nil {
		return nil, err
	}
	select {
	case m := <-answer:
		if m.Header.Get("Status") == "503" {
			return nil, nats.ErrNoResponders
		}
		return m, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (in *inbox) expect(nc *nats.Conn, answer chan *nats.Msg) (reply string, _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.waiting == nil {
		// Only the holder's own connections share its inbox, so a few letters keep them apart.
		long := nc.NewInbox()
		in.prefix = long[:strings.LastIndex(long, ".")+1] + rand.Text()[:5] + "."
		_, err := nc.Subscribe(in.prefix+"*", func(m *nats.Msg) {
			if answer := in.take(m.Subject); answer != nil {
				answer <- m
			}
		})
		if err != nil {
			return "", err
		}
		in.waiting = map[string]chan *nats.Msg{}
	}
	in.count++
	reply = in.prefix + strconv.FormatUint(in.count, 36)
	in.waiting[reply] = answer
	return reply, nil
}

func (in *inbox) take(reply string) chan *nats.Msg {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer delete(in.waiting, reply)
	return in.waiting[reply]
}
