//go:build real

package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/cli/doctor"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
	"github.com/fleetstream/fleetstream/test/harness"
)

// rig is three NATS servers, two or three hubs, and a fleet.
type rig struct {
	t       *testing.T
	rng     *rand.Rand
	servers []*harness.NATSServer
	hubs    []*hubProcess
	client  *client.Client
	shard   streams.Shard
	load    *harness.Ledger
	rules   int
	// cut says that a tail was cut on purpose, after which an ended epoch may differ from the log.
	cut      bool
	canaries int
}

// hubProcess reaches each server through a link of its own.
type hubProcess struct {
	*harness.Process
	spec  hubSpec
	links []*harness.Proxy
}

func newRig(t *testing.T, seed uint64) *rig {
	r := &rig{t: t, rng: rand.New(rand.NewPCG(seed, 0)), servers: harness.StartNATS(t, 3), rules: processors.Rules}
	for range 2 + seed%2 {
		h := &hubProcess{spec: hubSpec{Data: t.TempDir(), HTTP: harness.FreeAddress(t)}}
		var urls []string
		for _, s := range r.servers {
			link := harness.StartProxy(t, s.Address)
			h.links, urls = append(h.links, link), append(urls, "nats://"+link.Address())
		}
		h.spec.NATS = strings.Join(urls, ",")
		r.hubs = append(r.hubs, h)
		r.start(h)
	}
	r.awaitHubs()
	r.client = harness.Connect(t, client.Config{URL: harness.URLs(r.servers)})
	r.shard, r.load = harness.Shard(r.client), harness.StartLoad(t, r.client, seed, 60)
	r.awaitFlow()
	return r
}

func (r *rig) start(h *hubProcess) {
	h.spec.Rules = r.rules
	spec, err := json.Marshal(h.spec)
	harness.Must(r.t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), hubVariable+"="+string(spec))
	h.Process = harness.Start(r.t, cmd)
}

func (r *rig) awaitHubs() {
	r.t.Helper()
	for _, h := range r.hubs {
		harness.AwaitReady(r.t, "http://"+h.spec.HTTP)
	}
}

// awaitReplicas waits until the cluster can afford to lose a server.
func (r *rig) awaitReplicas() {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		for _, f := range doctor.Examine(r.t.Context(), r.shard) {
			if f.Result != doctor.OK && (f.Check == "replicas" || f.Check == "streams") {
				return errors.New(f.Detail)
			}
		}
		return nil
	})
	for _, s := range r.servers {
		s.AwaitHealthy()
	}
}

// writer returns the hub that says it is the only writer.
func (r *rig) writer() (found *hubProcess) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		var writers []*hubProcess
		for _, h := range r.hubs {
			if log := h.Stderr.String(); strings.LastIndex(log, "is the writer") > strings.LastIndex(log, "stands by") {
				writers = append(writers, h)
			}
		}
		if len(writers) != 1 {
			return fmt.Errorf("%d hubs are writing", len(writers))
		}
		found = writers[0]
		return nil
	})
	return found
}

// open returns a stream once it has a leader.
func (r *rig) open(stream streams.Stream) (h streams.Handle) {
	r.t.Helper()
	harness.Eventually(r.t, func() (err error) {
		if h, err = stream.Open(r.t.Context()); err == nil && h.CachedInfo().Cluster.Leader == "" {
			err = errors.New("no leader")
		}
		return err
	})
	return h
}

func (r *rig) anyStream() streams.Stream {
	return []streams.Stream{r.shard.Log(), r.shard.Status()}[r.rng.IntN(2)]
}

// leader returns the server that leads the log or the status stream.
func (r *rig) leader() *harness.NATSServer {
	r.awaitReplicas()
	name := r.open(r.anyStream()).CachedInfo().Cluster.Leader
	return r.servers[name[1]-'0']
}

// awaitFlow waits until a new entry has given a stored event, and returns how long that took.
func (r *rig) awaitFlow() time.Duration {
	r.t.Helper()
	began := time.Now()
	r.canaries++
	name := fmt.Sprintf("canary-%d", r.canaries)
	subject := events.EventSubject(r.shard.Name, &events.Header{Cluster: name, Type: events.TypeHealth})
	harness.Eventually(r.t, func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		if err := r.client.Publish(ctx, events.Entry{Payload: &events.Register{Cluster: name}}); err != nil {
			return err
		}
		status, err := r.shard.Status().Open(ctx)
		if err == nil {
			_, err = status.Latest(ctx, subject)
		}
		return err
	})
	return time.Since(began)
}

func (r *rig) verify(epochs int) {
	r.t.Helper()
	harness.Must(r.t, check(r.t, r.client, epochs, r.cut))
	harness.Eventually(r.t, func() error { return r.load.Audit(r.t.Context()) })
}
