//go:build bench

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	coordination "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

var leaseCost figure

// leaseRenewal measures, once, the CPU of the heartbeat of hubs that are built on kube-apiserver.
func leaseRenewal(t *testing.T) figure {
	if _, err := exec.LookPath("kube-apiserver"); err != nil {
		return figure{text: "not measured: no kube-apiserver on PATH"}
	}
	if leaseCost.value == 0 {
		t.Run("lease", measureLeases)
	}
	return leaseCost
}

// measureLeases renews 1,024 Leases from 32 writers in protobuf, which is the cheapest way there is.
func measureLeases(t *testing.T) {
	const writers, each, length = 32, 32, 10 * time.Second
	kube := harness.StartKube(t)
	web, err := rest.HTTPClientFor(kube.Config())
	harness.Must(t, err)
	scheme := runtime.NewScheme()
	harness.Must(t, coordination.AddToScheme(scheme))
	codec := protobuf.NewSerializer(scheme, scheme)
	write := func(method, path string, lease *coordination.Lease) error {
		lease.APIVersion, lease.Kind, lease.Spec.RenewTime = "coordination.k8s.io/v1", "Lease", new(metav1.NowMicro())
		var body bytes.Buffer
		if err := codec.Encode(lease, &body); err != nil {
			return err
		}
		req, _ := http.NewRequest(method, kube.URL+"/apis/coordination.k8s.io/v1/namespaces/default/leases"+path, &body)
		req.Header = http.Header{"Content-Type": {runtime.ContentTypeProtobuf}, "Accept": {runtime.ContentTypeProtobuf}}
		resp, err := web.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		data, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode > 299 {
			return errors.Join(err, errors.New(resp.Status))
		}
		_, _, err = codec.Decode(data, nil, lease)
		return err
	}
	leases := make([]coordination.Lease, writers*each)
	for i := range leases {
		leases[i].Name, leases[i].Spec.HolderIdentity = fmt.Sprint("c", i), new("agent")
		harness.Eventually(t, func() error { return write(http.MethodPost, "", &leases[i]) })
	}
	leaseCost = figuref("%.0f µs a Lease renewal", cpuEach(t, func() int {
		var renewed atomic.Int64
		var all sync.WaitGroup
		for w := range writers {
			all.Go(func() {
				for i, began := 0, time.Now(); time.Since(began) < length && !t.Failed(); i++ {
					lease := &leases[w*each+i%each]
					if err := write(http.MethodPut, "/"+lease.Name, lease); err != nil {
						t.Error(err)
					}
					renewed.Add(1)
				}
			})
		}
		all.Wait()
		return int(renewed.Load())
	}, kube.APIServer.PID(), kube.Etcd.PID()))
}

// bareLog returns a client of nats-server processes that hold a log like the hub's, and no hub.
func bareLog(t *testing.T, replicas int) *client.Client {
	c := harness.Connect(t, client.Config{URL: harness.URLs(harness.StartNATS(t, replicas, `sync_interval: "1s"`))})
	harness.Eventually(t, func() error {
		_, err := c.JetStream().CreateStream(t.Context(), harness.Shard(c).LogConfig(streams.Settings{Replicas: replicas, LogBytes: 4 << 30}))
		return err
	})
	return c
}

// discard starts an ordered consumer that drops the log's entries, and returns what waits for the nth.
func discard(t *testing.T, c *client.Client, n int) (wait func()) {
	consumer, err := c.JetStream().OrderedConsumer(t.Context(), harness.Shard(c).Log().Name, jetstream.OrderedConsumerConfig{})
	harness.Must(t, err)
	done, seen := make(chan struct{}), 0
	consuming, err := consumer.Consume(func(jetstream.Msg) {
		if seen++; seen == n {
			close(done)
		}
	}, jetstream.PullMaxBytes(4<<20))
	harness.Must(t, err)
	return func() {
		defer consuming.Stop()
		select {
		case <-done:
		case <-time.After(5 * time.Minute):
			t.Fatal("the consumer did not finish")
		}
	}
}

// bareRate is the rate at which JetStream alone stores probes and delivers them to one reader.
func bareRate(t *testing.T, replicas, n int) (rate figure) {
	t.Run("bare", func(t *testing.T) {
		c := bareLog(t, replicas)
		reader := harness.Connect(t, client.Config{URL: c.JetStream().Conn().ConnectedUrl()})
		p := newPump(t, c.JetStream().Conn(), *clustersFlag, changeShare)
		wait := discard(t, reader, *clustersFlag+n)
		p.flood(*clustersFlag)
		rate = figuref("%.0f/s bare publish and read", perSecond(n, func() { p.flood(n); wait() }))
	})
	return rate
}

// usualRate is that of the common design: each probe is acknowledged, its cluster's state is read
// from KV and written back, and a status is published. Sixteen workers share the clusters.
func usualRate(t *testing.T) (rate figure) {
	t.Run("usual", func(t *testing.T) {
		const n, workers = 100_000, 16
		c, ctx := bareLog(t, 1), t.Context()
		js := c.JetStream()
		bucket, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "state"})
		harness.Must(t, err)
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "status", Subjects: []string{"status.>"}})
		harness.Must(t, err)
		consumer, err := js.CreateConsumer(ctx, harness.Shard(c).Log().Name, jetstream.ConsumerConfig{Durable: "usual", AckPolicy: jetstream.AckExplicitPolicy})
		harness.Must(t, err)
		handle := func(m jetstream.Msg) error {
			key, revision := events.ParseAddress(m.Subject()).Token, uint64(0)
			if entry, err := bucket.Get(ctx, key); err == nil {
				revision = entry.Revision()
			}
			_, updateErr := bucket.Update(ctx, key, m.Data(), revision)
			_, publishErr := js.Publish(ctx, "status."+key, m.Data())
			return errors.Join(updateErr, publishErr, m.Ack())
		}
		var left sync.WaitGroup
		left.Add(n)
		queues := make([]chan jetstream.Msg, workers)
		for i := range queues {
			queues[i] = make(chan jetstream.Msg, 1000)
			defer close(queues[i])
			go func() {
				for m := range queues[i] {
					if err := handle(m); err != nil {
						t.Error(err)
					}
					left.Done()
				}
			}()
		}
		consuming, err := consumer.Consume(func(m jetstream.Msg) { queues[crc32.ChecksumIEEE([]byte(m.Subject()))%workers] <- m })
		harness.Must(t, err)
		defer consuming.Stop()
		p := newPump(t, js.Conn(), *clustersFlag, changeShare)
		rate = figuref("%.0f/s ack, KV get, KV update, publish", perSecond(n, func() { p.flood(n); left.Wait() }))
	})
	return rate
}
