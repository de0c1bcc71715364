package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's own snapshots move a stream with its sequences and timestamps, which publishing
// cannot. nats.go has no call for them, and those of jsm.go wait for ever on a transfer that stalls.

const (
	chunkBytes   = 128 << 10
	chunkTimeout = time.Minute
)

// description is what JetStream says of a snapshot, and wants to hear again to restore it.
type description struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

type apiReply struct {
	description
	DeliverSubject string              `json:"deliver_subject"`
	Error          *jetstream.APIError `json:"error"`
}

func apiSubject(js jetstream.JetStream, call, stream string) string {
	prefix := jetstream.DefaultAPIPrefix
	if domain := js.Options().Domain; domain != "" {
		prefix = "$JS." + domain + ".API."
	}
	return prefix + "STREAM." + call + "." + stream
}

func request(ctx context.Context, nc *nats.Conn, subject string, data []byte) (apiReply, error) {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	var reply apiReply
	m, err := nc.RequestWithContext(ctx, subject, data)
	if err == nil && len(m.Data) > 0 {
		err = json.Unmarshal(m.Data, &reply)
	}
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	return reply, err
}

// upload creates a stream from a snapshot.
func upload(ctx context.Context, js jetstream.JetStream, d description, snapshot io.Reader) error {
	d.Config.Placement = nil
	ask, err := json.Marshal(d)
	if err != nil {
		return err
	}
	reply, err := request(ctx, js.Conn(), apiSubject(js, "RESTORE", d.Config.Name), ask)
	var chunk bytes.Buffer
	for last := false; err == nil && !last; { // an empty chunk ends it
		chunk.Reset()
		if _, err = io.CopyN(&chunk, snapshot, chunkBytes); err == nil || errors.Is(err, io.EOF) {
			last = chunk.Len() == 0
			_, err = request(ctx, js.Conn(), reply.DeliverSubject, chunk.Bytes())
		}
	}
	if err != nil {
		return fmt.Errorf("restore stream %s: %w", d.Config.Name, err)
	}
	return nil
}

// download writes a snapshot of a stream, without its consumers.
func download(ctx context.Context, js jetstream.JetStream, stream string, snapshot io.Writer) (description, error) {
	nc := js.Conn()
	chunks, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return description{}, err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	ask := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true,"chunk_size":%d}`, chunks.Subject, chunkBytes)
	reply, err := request(ctx, nc, apiSubject(js, "SNAPSHOT", stream), ask)
	for more := true; err == nil && more; {
		more, err = nextChunk(ctx, chunks, snapshot)
	}
	if err != nil {
		return description{}, fmt.Errorf("copy stream %s: %w", stream, err)
	}
	return reply.description, nil
}

func nextChunk(ctx context.Context, chunks *nats.Subscription, snapshot io.Writer) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	m, err := chunks.NextMsgWithContext(ctx)
	if err != nil {
		return false, err
	}
	if status := m.Header.Get("Status"); len(m.Data) == 0 {
		if status != "" && status != "204" {
			return false, fmt.Errorf("the server gave up: %s %s", status, m.Header.Get("Description"))
		}
		return false, nil
	}
	if _, err = snapshot.Write(m.Data); err == nil && m.Reply != "" {
		err = m.Respond(nil)
	}
	return true, err
}

// Hold copies a stream into memory, and returns a function that takes the stream back to that
// copy, and the copy's last sequence. It is how tests lose a tail.
func Hold(ctx context.Context, js jetstream.JetStream, stream string) (rewind func() error, last uint64, err error) {
	var snapshot bytes.Buffer
	d, err := download(ctx, js, stream, &snapshot)
	return func() error {
		if err := deleteStream(ctx, js, stream); err != nil {
			return err
		}
		return upload(ctx, js, d, bytes.NewReader(snapshot.Bytes()))
	}, d.State.LastSeq, err
}

func deleteStream(ctx context.Context, js jetstream.JetStream, stream string) error {
	if err := js.DeleteStream(ctx, stream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete stream %s: %w", stream, err)
	}
	return nil
}
