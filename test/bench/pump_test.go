//go:build bench

package bench

import (
	"bytes"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/test/harness"
)

// pump publishes a simulated fleet's probes one by one, each to be acknowledged, as agents do.
type pump struct {
	t     *testing.T
	nc    *nats.Conn
	fleet *sim.Fleet
	inbox string
	// window holds a place for each probe that is not yet acknowledged.
	window chan struct{}
}

func newPump(t *testing.T, nc *nats.Conn, clusters int, changeShare float64) *pump {
	p := &pump{t: t, nc: nc, inbox: nc.NewInbox(), window: make(chan struct{}, 4096)}
	p.fleet = sim.New(sim.Config{Seed: 1, Clusters: clusters, Start: time.Now(), ProbesOnly: true, ChangeShare: changeShare})
	_, err := nc.Subscribe(p.inbox, func(m *nats.Msg) {
		if len(m.Data) == 0 || bytes.Contains(m.Data, []byte("error")) {
			t.Errorf("a probe was refused: %s", m.Data)
		}
		<-p.window
	})
	harness.Must(t, err)
	return p
}

func (p *pump) send() {
	_, e := p.fleet.Next()
	data, err := events.Msgpack.EncodePayload(e.Payload)
	if err == nil {
		p.window <- struct{}{}
		err = p.nc.PublishRequest(events.EntrySubject(events.DefaultShard, e.Cluster, events.EntryProbe), p.inbox, data)
	}
	if err != nil || p.t.Failed() {
		p.t.Fatal(err)
	}
}

func (p *pump) drain() {
	for deadline := time.Now().Add(harness.Deadline); len(p.window) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%d probes are not acknowledged", len(p.window))
		}
	}
}

// flood sends n probes as fast as they are acknowledged.
func (p *pump) flood(n int) {
	for range n {
		p.send()
	}
	p.drain()
}

// steady sends at probeRate for a time, catching up each millisecond, and returns how many it sent.
func (p *pump) steady(length time.Duration) (sent int) {
	defer p.drain()
	for began := time.Now(); time.Since(began) < length; time.Sleep(time.Millisecond) {
		for due := int(time.Since(began).Seconds() * probeRate); sent < due && time.Since(began) < length; sent++ {
			p.send()
		}
	}
	return sent
}

// perSecond returns the rate at which work does n things.
func perSecond(n int, work func()) float64 {
	began := time.Now()
	work()
	return float64(n) / time.Since(began).Seconds()
}
