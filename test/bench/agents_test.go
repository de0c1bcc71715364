//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

// agents are enrolled sites, each with its own credentials and TLS connection.
type agents struct {
	clients []*client.Client
	began   time.Time
}

func siteName(i int) string { return fmt.Sprintf("site-%05d", i) }

func enrol(t *testing.T, h *hub, n int) *agents {
	dir, table := t.TempDir(), []string{"name,link,region,ring"}
	for i := range n {
		table = append(table, fmt.Sprintf("%s,tls,r%d,ring-%d", siteName(i), i%12, i%5))
	}
	h.cli.Input(strings.Join(table, "\n")).OK("enroll", "-f", "-", "--out", dir)
	a := &agents{clients: make([]*client.Client, n), began: time.Now()}
	var dialling errgroup.Group
	dialling.SetLimit(16)
	for i := range n {
		dialling.Go(func() (err error) {
			// The agent pings this seldom too, and is this patient.
			a.clients[i], err = client.Connect(client.Config{URL: h.nats, Creds: filepath.Join(dir, siteName(i)+".creds")}, nats.PingInterval(10*time.Minute), nats.Timeout(20*time.Second))
			if err == nil {
				t.Cleanup(a.clients[i].Close)
				_, err = a.clients[i].JetStream().Conn().TLSConnectionState()
			}
			return err
		})
	}
	harness.Must(t, dialling.Wait())
	return a
}

// maxOutboxes keeps this process under 20,000 open files. The other agents send each probe whole, and
// wait for its answer, which costs the hub more.
const maxOutboxes = 9500

// inMemory returns a folder for outboxes. On a disk, their fsyncs would hold up the hub's and each other's.
func inMemory(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "fleetstream")
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// probe has each agent add a probe to its outbox at an interval, evenly spread, until stop is called or the test ends.
// It returns once all have begun.
func (a *agents) probe(t *testing.T, interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	dir, boxes := inMemory(t), make([]*client.Outbox, min(len(a.clients), maxOutboxes))
	probe := &events.Probe{Status: events.True, Reason: events.ReasonReady, Version: "v1.34.3+k3s1", Agent: "v1.0.0"}
	var opening errgroup.Group
	opening.SetLimit(16)
	for i, c := range a.clients[:len(boxes)] {
		opening.Go(func() (err error) {
			boxes[i], err = c.OpenOutbox(client.OutboxConfig{Dir: filepath.Join(dir, siteName(i)), Cluster: siteName(i), ProbeInterval: interval})
			return err
		})
	}
	harness.Must(t, opening.Wait())
	began := time.Now()
	for i, c := range a.clients {
		send := func() { _ = c.Publish(ctx, events.Entry{Cluster: siteName(i), Payload: probe}) } // the silence would show
		if i < len(boxes) {
			running.Go(func() { _ = boxes[i].Run(ctx) }) // it fails only once its client is closed
			send = func() { _ = boxes[i].Add(probe) }
		}
		running.Go(func() {
			next := began.Add(probeInterval * time.Duration(i) / time.Duration(len(a.clients)))
			for retry.Sleep(ctx, time.Until(next)) == nil {
				send()
				next = next.Add(interval * (1 + time.Since(next)/interval)) // a probe that was missed is not made up for
			}
		})
	}
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		for _, box := range boxes {
			harness.Must(t, box.Close())
		}
	})
	t.Cleanup(stop)
	time.Sleep(probeInterval + time.Second)
	return stop
}

func (a *agents) awaitConnected(t *testing.T) {
	harness.Eventually(t, func() error {
		for i, c := range a.clients {
			if !c.JetStream().Conn().IsConnected() {
				return fmt.Errorf("%s is not connected", siteName(i))
			}
		}
		return nil
	})
}

func TestEnrolledAgents(t *testing.T) {
	watchHost(t)
	lease, n := leaseRenewal(t), *agentsFlag
	h := startHub(t, "--auth")
	h.setPolicy(never)
	var others []events.Entry
	for i := n; i < *clustersFlag; i++ {
		others = append(others, harness.Probe(siteName(i), events.True))
	}
	harness.Publish(t, h.client, others...)
	fleet := enrol(t, h, n)

	t.Run("restart", func(t *testing.T) {
		fleet.probe(t, probeInterval)
		harness.Publish(t, h.client, events.Entry{Payload: &events.Policy{Name: "agents", Selector: "link=tls", Priority: 1, SilenceLimit: new(events.Duration(silenceLimit))}})
		ready, unknown := restartUnder(h, fleet)
		row(fmt.Sprintf("SIGKILL and restart under %d TLS connections", n), fmt.Sprintf("%d went Unknown; ready in %.1f s", unknown, ready.Seconds()), "", "", "none Unknown", verdict(unknown == 0))
	})
	harness.Publish(t, h.client, events.Entry{Payload: &events.Policy{Name: "agents", Deleted: true}})
	for _, offered := range []int{probeRate / 2, probeRate} {
		t.Run(fmt.Sprint("cost-", offered), func(t *testing.T) { gateCost(t, h, fleet, offered, lease) })
	}
}

func gateCost(t *testing.T, h *hub, fleet *agents, offered int, lease figure) {
	n := len(fleet.clients)
	stop := fleet.probe(t, time.Duration(n)*time.Second/time.Duration(offered))
	h.settle()
	defer h.profile("gate")()
	var stored uint64
	var took time.Duration
	cost := cpuEach(t, func() int {
		before := h.open(streams.Shard.Log).State
		time.Sleep(window)
		after := h.open(streams.Shard.Log).State
		stored, took = after.LastSeq-before.LastSeq, after.LastTime.Sub(before.LastTime)
		return int(stored)
	}, h.PID())
	stop()
	rate := float64(stored) / took.Seconds()
	timesLess(fmt.Sprintf("Hub CPU for a probe from the outboxes of %d agents, by TLS and the gate, `--sync always`", n), figuref("%.1f µs", cost), lease, 20)
	row("The same: rate held", fmt.Sprintf("%.0f/s", rate), "", "", fmt.Sprint(offered, "/s"), verdict(rate > 0.99*float64(offered)))
	note("The same: the hub's memory", fmt.Sprintf("%.0f MiB", h.mebibytes("VmRSS")))
}

// silenceLimit is the default one.
const silenceLimit = 40 * time.Second

// restartUnder kills the hub while agents probe, and counts the clusters that then go Unknown.
func restartUnder(h *hub, fleet *agents) (ready time.Duration, unknown int) {
	from := h.open(streams.Shard.Status).State.LastSeq + 1
	ready = h.crash()
	fleet.awaitConnected(h.t)
	time.Sleep(silenceLimit + probeInterval)
	for batch, err := range h.client.Read(h.t.Context(), client.From(from)) {
		harness.Must(h.t, err)
		for _, e := range batch.Events {
			if health, ok := e.(*events.HealthEvent); ok && health.Condition(events.ConditionReady).Status == events.Unknown {
				unknown++
			}
		}
	}
	if unknown > 0 {
		h.t.Errorf("the restart was blamed on %d sites, and the hub said:\n%s", unknown, h.Stderr.String())
	}
	return ready, unknown
}
