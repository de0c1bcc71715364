package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/processors/endpoints"
	"github.com/fleetstream/fleetstream/test/harness"
)

// A subscriber that joins under load, and sits through a restart, ends with the state of the fold.
func TestInitialStateThenChangesWithNoneMissedOrDoubled(t *testing.T) {
	t.Parallel()
	h := harness.StartHub(t)
	c := h.Client()
	load := harness.StartLoad(t, c, 3, 300)
	harness.AwaitCondition(t, c, "shop-300", events.ConditionFlapping, events.False)

	ctx, cancel := context.WithTimeout(t.Context(), harness.Deadline)
	defer cancel()
	mirror, batches := query.State{}, 0
	var at, goal uint64
	var want []events.Event
	for batch, err := range c.Watch(ctx, client.Initial()) {
		harness.Must(t, err)
		equal(t, "Reset", batch.Reset, batches == 0)
		for _, e := range batch.Events {
			if at++; !batch.Reset && e.Head().Seq != at {
				t.Fatalf("got event %d, want %d", e.Head().Seq, at)
			}
			if mirror.Apply(e); e.Head().Seq == goal {
				harness.Must(t, harness.SameState(want, mirror.Events()))
				return
			}
		}
		at = batch.Cursor.Seq
		switch batches++; batches {
		case 3:
			h.Stop()
			h.Start()
		case 8:
			load.Stop()
			harness.Publish(t, c, harness.Probe("last", events.True))
			want, goal, err = harness.FoldState(ctx, c)
			harness.Must(t, err)
		}
	}
}

func TestResumingChecksThePlace(t *testing.T) {
	t.Parallel()
	c := harness.StartHub(t).Client()
	report(t, c, "a")
	now, err := c.State(t.Context(), "")
	harness.Must(t, err)
	firstError := func(after events.Cursor) error {
		for _, err := range c.Read(t.Context(), client.After(after)) {
			return err
		}
		return nil
	}
	harness.Must(t, firstError(now.Cursor))
	for _, lost := range []events.Cursor{{Seq: now.Cursor.Seq + 1000}, {Seq: now.Cursor.Seq, Chain: "another"}} {
		if err := firstError(lost); !errors.Is(err, client.ErrRewound) {
			t.Errorf("after %+v: %v", lost, err)
		}
	}
	if err := c.Publish(t.Context(), harness.Probe("fine", events.True), harness.Probe("a", "Maybe")); !errors.Is(err, client.ErrRefused) {
		t.Errorf("publishing a bad entry: %v", err)
	}
}

func TestBucketHoldsAServiceOfAnySize(t *testing.T) {
	t.Parallel()
	h := harness.StartHub(t)
	c := h.Client()
	const slices, each = 6, 2000
	for i := range slices {
		harness.Publish(t, c, slice("a.b", fmt.Sprint("s", i), i*each, each))
	}
	harness.Publish(t, c, slice("a.b", "s0", 500, each-500))
	awaitBucket(t, c)
	items := func() string { return fmt.Sprintf("%s", get[json.RawMessage](t, h.CLI(), "endpoints").Items) }
	before := items()
	service := get[events.EndpointsEvent](t, h.CLI(), "endpoints").Items[0]
	equal(t, "endpoints", len(service.Added), slices*each-500)
	equal(t, "hash", endpoints.Digest(service.Added), service.Hash)
	contains(t, h.CLI().OK("rebuild", "kv"), "kv rebuilt")
	equal(t, "items after a rebuild", items(), before)

	bucket, err := c.JetStream().KeyValue(t.Context(), "FLEET_STATE_main")
	harness.Must(t, err)
	entry, err := bucket.Get(t.Context(), "cluster.a=b.health")
	harness.Must(t, err)
	e, err := events.DecodeEvent(entry.Value())
	harness.Must(t, err)
	equal(t, "cluster", e.Head().Cluster, "a.b")

	harness.Publish(t, c, events.Entry{Payload: &events.Remove{Cluster: "a.b"}})
	awaitBucket(t, c)
	if _, err := bucket.Get(t.Context(), "cluster.a=b.endpoints.shop.till"); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Errorf("after remove: %v", err)
	}
}
