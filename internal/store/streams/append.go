package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The most that one Append takes. JetStream sets the count; the size keeps a write short.
const (
	maxBatch      = 1000
	maxBatchBytes = 4 << 20
	appendTimeout = 5 * time.Second
)

// Fit returns how many of the first messages go into one Append: one at least.
func Fit(msgs []*nats.Msg) int {
	size := 0
	for i, m := range msgs {
		if size += len(m.Data); i == maxBatch || i > 0 && size > maxBatchBytes {
			return i
		}
	}
	return len(msgs)
}

// Append stores messages as one atomic batch, under one fsync, and returns the last one's
// sequence. Give ctx a deadline. After a timeout they may have been stored all the same.
func Append(ctx context.Context, nc *nats.Conn, msgs []*nats.Msg) (uint64, error) {
	last := msgs[len(msgs)-1]
	if len(msgs) > 1 {
		id := nats.NewInbox()[len(nats.InboxPrefix):]
		for i, m := range msgs {
			setHeader(m, "Nats-Batch-Id", id)
			setHeader(m, "Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		setHeader(last, "Nats-Batch-Commit", "1")
	}
	for _, m := range msgs[:len(msgs)-1] {
		if err := nc.PublishMsg(m); err != nil {
			return 0, fmt.Errorf("append to %s: %w", m.Subject, err)
		}
	}
	reply, err := nc.RequestMsgWithContext(ctx, last)
	if err != nil {
		return 0, fmt.Errorf("append to %s: %w", last.Subject, err)
	}
	return ParseAck(reply.Data)
}

// AppendAfter is Append on condition that the stream ends at sequence last, with a deadline of its own.
func (s Stream) AppendAfter(ctx context.Context, last uint64, msgs []*nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	expecting := func(seq uint64) (uint64, error) {
		setHeader(msgs[0], jetstream.ExpectedLastSeqHeader, strconv.FormatUint(seq, 10))
		return Append(ctx, s.js.Conn(), msgs)
	}
	seq, err := expecting(last)
	if counted, ok := s.miscounted(ctx, last, err); ok {
		return expecting(counted)
	}
	return seq, err
}

// Pour is AppendAfter for a stream that takes no atomic batches, at a third of the cost. Some of the
// messages may be stored without the others, even beside another writer's; but the last is stored only after them all.
func (s Stream) Pour(ctx context.Context, last uint64, msgs []*nats.Msg) (uint64, error) {
	n := len(msgs) - 1
	for _, m := range msgs[:n] {
		if err := s.js.Conn().PublishMsg(m); err != nil {
			return 0, fmt.Errorf("append to %s: %w", m.Subject, err)
		}
	}
	seq, err := s.AppendAfter(ctx, last+uint64(n), msgs[n:])
	if err != nil && s.lacksRoom(ctx, msgs) {
		err = &jetstream.APIError{ErrorCode: storeFailed, Description: "maximum bytes exceeded"} // nobody was told
	}
	return seq, err
}

func (s Stream) lacksRoom(ctx context.Context, msgs []*nats.Msg) bool {
	const record = 64 // what the server adds to a message
	h, err := s.Open(ctx)
	return err == nil && slices.ContainsFunc(msgs, func(m *nats.Msg) bool {
		limit := h.CachedInfo().Config.MaxBytes
		return limit > 0 && int64(h.State.Bytes)+int64(m.Size()+record) > limit
	})
}

// miscounted returns the end that the server expects, if it refused a write to a stream that does end
// at last. A server that cuts a damaged tail off goes on expecting the old end until the next write.
// Replicas also count writes that are under way, so there the two may rightly differ.
func (s Stream) miscounted(ctx context.Context, last uint64, err error) (counted uint64, ok bool) {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return 0, false
	}
	if _, err := fmt.Sscanf(refusal.Description, "wrong last sequence: %d", &counted); err != nil {
		return 0, false
	}
	h, err := s.Open(ctx)
	return counted, err == nil && h.State.LastSeq == last && h.CachedInfo().Config.Replicas == 1
}

func setHeader(m *nats.Msg, key, value string) {
	if m.Header == nil {
		m.Header = nats.Header{}
	}
	m.Header[key] = []string{value}
}

// Ack is JetStream's answer to a publish.
type Ack struct {
	Stream string              `json:"stream,omitempty"`
	Seq    uint64              `json:"seq,omitempty"`
	Error  *jetstream.APIError `json:"error,omitempty"`
}

// ParseAck returns the sequence in an Ack, or its *jetstream.APIError.
func ParseAck(data []byte) (uint64, error) {
	var ack Ack
	if err := json.Unmarshal(data, &ack); err != nil {
		return 0, fmt.Errorf("read acknowledgement: %w", err)
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	if ack.Seq == 0 {
		return 0, jetstream.ErrInvalidJSAck
	}
	return ack.Seq, nil
}

const storeFailed = 10077

// IsFull reports whether err says that a stream is at one of its limits. A disk that is full or
// failing gives the same code, and trimming or growing the stream cannot mend that.
func IsFull(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == storeFailed && strings.HasPrefix(refusal.Description, "maximum ")
}
