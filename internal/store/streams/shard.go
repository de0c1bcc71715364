// Package streams knows how a shard lies in JetStream: the names and settings of its streams and
// buckets, how to append to them, and how to read them without missing a message.
package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/retry"
)

// requestTimeout bounds one request to JetStream. During an election requests go unanswered, and
// asking again finds the new leader sooner than waiting does.
const requestTimeout = 3 * time.Second

// ErrNoShard means that no hub has created the shard's streams.
var ErrNoShard = errors.New("no hub has served this shard here")

// Shard is one log, one status stream and their buckets.
type Shard struct {
	JS   jetstream.JetStream
	Name string
}

// Log is the stream of entries.
func (s Shard) Log() Stream { return Stream{s.JS, "FLEET_LOG_" + s.Name, logSum} }

// Status is the stream of status events.
func (s Shard) Status() Stream { return Stream{s.JS, "FLEET_STATUS_" + s.Name, chainOf} }

// State is the stream behind StateBucket.
func (s Shard) State() Stream { return Stream{js: s.JS, Name: "KV_" + s.StateBucket()} }

// Checkpoints is the stream behind CheckpointBucket.
func (s Shard) Checkpoints() Stream { return Stream{js: s.JS, Name: "OBJ_" + s.CheckpointBucket()} }

// Clustered reports whether the connection is to a server that is one of several.
func (s Shard) Clustered() bool { return s.JS.Conn().ConnectedClusterName() != "" }

// StateBucket names the KV bucket of current state.
func (s Shard) StateBucket() string { return "FLEET_STATE_" + s.Name }

// LeaseBucket names the KV bucket in which hubs pick their writer.
func (s Shard) LeaseBucket() string { return "FLEET_LEASE_" + s.Name }

// CheckpointBucket names the object store of snapshots.
func (s Shard) CheckpointBucket() string { return "FLEET_SNAPSHOTS_" + s.Name }

// Stream is one JetStream stream.
type Stream struct {
	js   jetstream.JetStream
	Name string
	// sum tells a message from another that took its sequence. It is nil for a bucket, where
	// sequences are not contiguous and nobody resumes.
	sum func(Message) string
}

// Message is a stored message.
type Message struct {
	Seq     uint64
	Time    time.Time
	Subject string
	Data    []byte
	// Chain is the Fleet-Chain header of a status event.
	Chain string
}

// Mark is a place in a stream. An empty Sum is not checked.
type Mark struct {
	Seq uint64
	Sum string
}

// Mark returns the place of m.
func (s Stream) Mark(m Message) Mark {
	if s.sum == nil {
		return Mark{Seq: m.Seq}
	}
	return Mark{m.Seq, s.sum(m)}
}

// Open asks for the stream's present state, which its CachedInfo then holds.
func (s Stream) Open(ctx context.Context) (Handle, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := s.js.Stream(ctx, s.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = ErrNoShard
	}
	if err != nil {
		return Handle{}, fmt.Errorf("open stream %s: %w", s.Name, err)
	}
	return Handle{s, stream, stream.CachedInfo().State}, nil
}

// Handle is a stream with its state at the time it was opened.
type Handle struct {
	of Stream
	jetstream.Stream
	State jetstream.StreamState
}

// Led reports whether the stream had a leader, as one on a single server always has.
func (h Handle) Led() bool {
	cluster := h.CachedInfo().Cluster
	return cluster == nil || cluster.Leader != ""
}

// Get returns the message at seq, or jetstream.ErrMsgNotFound.
func (h Handle) Get(ctx context.Context, seq uint64) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return stored(h.GetMsg(ctx, seq))
}

// Latest returns the last message on a subject, or jetstream.ErrMsgNotFound.
func (h Handle) Latest(ctx context.Context, subject string) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return stored(h.GetLastMsgForSubject(ctx, subject))
}

// LastBefore returns the place of the last message that was stored before t, or the place before the first.
func (h Handle) LastBefore(ctx context.Context, t time.Time) (Mark, error) {
	first := max(h.State.FirstSeq, 1)
	var failed error
	n := sort.Search(int(h.State.LastSeq+1-first), func(i int) bool {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		m, err := h.GetMsg(ctx, first+uint64(i), jetstream.WithGetMsgSubject(">")) // in a hole, the next one
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			failed = err
		}
		return err != nil || !m.Time.Before(t)
	})
	return Mark{Seq: first + uint64(n) - 1}, failed
}

func stored(raw *jetstream.RawStreamMsg, err error) (Message, error) {
	if err != nil {
		return Message{}, fmt.Errorf("get message: %w", err)
	}
	return Message{raw.Sequence, raw.Time.UTC(), raw.Subject, raw.Data, raw.Header.Get(chainHeader)}, nil
}

// Confirm checks that reading can go on after m. It returns ErrRewound or ErrTrimmed if not.
func (h Handle) Confirm(ctx context.Context, m Mark) error {
	switch {
	case m.Seq > h.State.LastSeq:
		return fmt.Errorf("cannot read %s from %d, as it ends at %d: the sequence is wrong, or %w", h.of.Name, m.Seq+1, h.State.LastSeq, ErrRewound)
	case h.State.FirstSeq > m.Seq+1:
		return fmt.Errorf("%s begins at %d, after %d: %w", h.of.Name, h.State.FirstSeq, m.Seq+1, ErrTrimmed)
	case m.Sum == "" || m.Seq < h.State.FirstSeq:
		return nil
	}
	found, err := h.Get(ctx, m.Seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err == nil && h.of.Mark(found) != m {
		return fmt.Errorf("%s holds another message at %d: %w", h.of.Name, m.Seq, ErrRewound)
	}
	return err
}

// Subjects lists the stream's subjects that match filter, in no order.
func (h Handle) Subjects(ctx context.Context, filter string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	info, err := h.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, fmt.Errorf("list subjects of %s: %w", h.of.Name, err)
	}
	subjects := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

// TrimBefore deletes the messages before seq. Each step holds up publishers, so it is short, and
// is followed by a pause in which they catch up.
func (h Handle) TrimBefore(ctx context.Context, seq uint64) error {
	const step = 5000
	for first := h.State.FirstSeq; first < seq; {
		first = min(first+step, seq)
		began := time.Now()
		if err := h.Purge(ctx, jetstream.WithPurgeSequence(first)); err != nil {
			return fmt.Errorf("trim %s before %d: %w", h.of.Name, first, err)
		}
		if err := retry.Sleep(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

// Shards lists the shards that hubs have created, or returns ErrNoShard.
func Shards(ctx context.Context, js jetstream.JetStream) ([]string, error) {
	var shards []string
	names := js.StreamNames(ctx, jetstream.WithStreamListSubject("fleet.*.status.>"))
	for name := range names.Name() {
		if shard, ok := strings.CutPrefix(name, Shard{}.Status().Name); ok {
			shards = append(shards, shard)
		}
	}
	err := names.Err()
	if err == nil && len(shards) == 0 {
		err = ErrNoShard
	}
	if err != nil {
		return nil, fmt.Errorf("list shards: %w", err)
	}
	slices.Sort(shards)
	return shards, nil
}
