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
// cannot. The client library has no call for them.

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
