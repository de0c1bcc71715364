package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestAReaderNeverSkipsInSilence(t *testing.T) {
	c := harness.Connect(t, client.Config{URL: harness.URLs(harness.StartNATS(t, 1))})
	shard := harness.Shard(c)
	harness.Must(t, shard.Create(t.Context(), streams.Settings{LogBytes: 1 << 20, StatusBytes: 1 << 20}))
	harness.Publish(t, c, slices.Repeat([]events.Entry{harness.Probe("a", events.True)}, 9)...)
	log, err := shard.Log().Open(t.Context())
	harness.Must(t, err)
	harness.Must(t, errors.Join(log.Purge(t.Context(), jetstream.WithPurgeSequence(3)), log.DeleteMsg(t.Context(), 6)))

	for name, c := range map[string]struct {
		after streams.Mark
		want  []uint64
		err   error
	}{
		"a whole stretch":       {streams.Mark{Seq: 6}, []uint64{7, 8, 9}, nil},
		"a trimmed place":       {streams.Mark{Seq: 1}, nil, streams.ErrTrimmed},
		"a hole":                {streams.Mark{Seq: 2}, []uint64{3, 4, 5}, streams.ErrHole},
		"a sequence used again": {streams.Mark{Seq: 7, Sum: "another"}, nil, streams.ErrRewound},
	} {
		var got []uint64
		r := shard.Log().ReadAfter(c.after)
		err := r.Through(t.Context(), 9, func(m streams.Message) bool { got = append(got, m.Seq); return true })
		if r.Close(); !slices.Equal(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%s: got %v and %v, want %v and %v", name, got, err, c.want, c.err)
		}
	}
}

func TestAScrubReadsEveryKeyHoweverLarge(t *testing.T) {
	shard := harness.Shard(harness.Connect(t, client.Config{URL: harness.URLs(harness.StartNATS(t, 1))}))
	harness.Must(t, shard.Create(t.Context(), streams.Settings{LogBytes: 1 << 20, StatusBytes: 1 << 20}))
	bucket, err := shard.JS.KeyValue(t.Context(), shard.StateBucket())
	harness.Must(t, err)
	const keys = 700
	for i := range keys {
		value := []byte("small")
		if i/10 == 30 { // together they are more than one request may bring
			value = make([]byte, 1000<<10)
		}
		_, err := bucket.Put(t.Context(), fmt.Sprint("key.", i), value)
		harness.Must(t, err)
	}
	if read, err := shard.State().Scrub(t.Context()); read != keys || err != nil {
		t.Errorf("read %d of %d keys: %v", read, keys, err)
	}
}
