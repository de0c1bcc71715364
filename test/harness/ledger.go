package harness

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Ledger plays a simulated fleet into a log, and remembers where each entry was acknowledged.
type Ledger struct {
	client *client.Client
	// Stop ends the load.
	Stop func()

	sending sync.Mutex
	mu      sync.Mutex
	acked   map[uint64][]byte
	refused int
}

// StartLoad plays a small, unlucky fleet with short thresholds, so that most seconds give events.
func StartLoad(t testing.TB, c *client.Client, seed uint64, clusters int) *Ledger {
	cfg := sim.Demo(time.Now())
	cfg.Seed, cfg.Clusters, cfg.Interval = seed, clusters, time.Second
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	l := &Ledger{client: c, acked: map[uint64][]byte{}}
	var playing sync.WaitGroup
	playing.Go(func() { _ = sim.New(cfg).Play(ctx, time.Time{}, l.publish) }) // it ends with ctx
	l.Stop = func() {
		cancel()
		playing.Wait()
	}
	t.Cleanup(l.Stop)
	return l
}

func (l *Ledger) publish(ctx context.Context, entries ...events.Entry) error {
	var msgs []*nats.Msg
	for _, e := range entries {
		data, err := events.Msgpack.EncodePayload(e.Payload)
		if err != nil {
			return err
		}
		msgs = append(msgs, &nats.Msg{Subject: events.EntrySubject(l.client.Shard(), e.Cluster, e.Payload.EntryType()), Data: data})
	}
	for len(msgs) > 0 && !l.try(ctx, msgs) {
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) try(ctx context.Context, msgs []*nats.Msg) bool {
	l.sending.Lock()
	defer l.sending.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	last, err := streams.Append(ctx, l.client.JetStream().Conn(), msgs)
	l.mu.Lock()
	defer l.mu.Unlock()
	if streams.IsFull(err) {
		l.refused++
	}
	for i := 0; err == nil && i < len(msgs); i++ {
		l.acked[last-uint64(len(msgs)-1-i)] = msgs[i].Data
	}
	return err == nil
}

// Paused runs work while nothing is sent.
func (l *Ledger) Paused(work func()) {
	l.sending.Lock()
	defer l.sending.Unlock()
	work()
}

// Counts returns how many entries are remembered, and how often a full log has refused some.
func (l *Ledger) Counts() (acked, refused int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked), l.refused
}

// Forget drops the entries after a sequence, for a tail that was cut on purpose.
func (l *Ledger) Forget(after uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.acked, func(seq uint64, _ []byte) bool { return seq > after })
}

// Audit checks that every acknowledged entry, but for those trimmed, is where its acknowledgement said.
func (l *Ledger) Audit(ctx context.Context) error {
	l.mu.Lock()
	missing := maps.Clone(l.acked)
	l.mu.Unlock()
	log, err := Shard(l.client).Log().Open(ctx)
	if err != nil {
		return err
	}
	first := max(log.State.FirstSeq, 1) // what lies before it takes a hub
	for rec, err := range l.client.ReadLog(ctx, first) {
		if err != nil {
			return err
		}
		if bytes.Equal(missing[rec.Seq], rec.Data) {
			delete(missing, rec.Seq)
		}
	}
	maps.DeleteFunc(missing, func(seq uint64, _ []byte) bool { return seq < first })
	if len(missing) > 0 {
		return fmt.Errorf("%d acknowledged entries are not in the log", len(missing))
	}
	return nil
}
