//go:build real && linux

package fault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// These faults are in the product's surroundings: networks, disks and sites.

// linger is the least that a fault of the network or a disk lasts.
const linger = 3 * time.Second

// through waits until status flows in spite of a fault, and then mends that.
func (r *rig) through(least time.Duration, mend func()) time.Duration {
	defer mend()
	stall := r.awaitFlow()
	time.Sleep(least - stall)
	return stall
}

func dropping(pick func(*rig) *host, in, out int) func(*rig) time.Duration {
	return func(r *rig) time.Duration { return r.through(linger, pick(r).drop(in, out)) }
}

func delaying(pick func(*rig) *host) func(*rig) time.Duration {
	return func(r *rig) time.Duration { return r.through(linger, pick(r).delay()) }
}

// oneWay drops all that a host receives, or all that it sends.
func oneWay(pick func(*rig) *host) func(*rig) time.Duration {
	return func(r *rig) time.Duration {
		in := 100 * r.rng.IntN(2)
		return dropping(pick, in, 100-in)(r)
	}
}

func theWriter(r *rig) *host { return r.writer().host }

func aLeader(r *rig) *host { return r.leader().host }

// strandSites cuts off the server that a live site is connected to, for longer than the site's limit.
func (r *rig) strandSites() time.Duration {
	return r.through(silenceLimit+slack, r.sitesServer().drop(100, 100))
}

// splitServer does the same, but the server still answers its clients.
func (r *rig) splitServer() time.Duration {
	return r.through(silenceLimit+slack, r.sitesServer().split())
}

func (r *rig) sitesServer() *server {
	r.awaitReplicas()
	log := r.sites[0].Stderr.String()
	last := r.servers[0]
	for _, s := range r.servers {
		if strings.LastIndex(log, "nats://"+s.address) > strings.LastIndex(log, "nats://"+last.address) {
			last = s
		}
	}
	return last
}

// badLink gives a live site loss, on top of which the plan goes on, until the next such fault.
func (r *rig) badLink() time.Duration {
	if r.mendLink != nil {
		r.mendLink()
	}
	r.mendLink = r.sites[r.rng.IntN(2)].drop(10, 10)
	return 0
}

func (r *rig) slowSite() time.Duration {
	r.through(11*time.Second, r.sites[r.rng.IntN(2)].delay()) // long enough for a probe
	return 0
}

func (r *rig) killSite() time.Duration {
	return r.strike(func(s *site) func() {
		s.Kill()
		return func() { r.startAgent(s) }
	})
}

// muteSite loses all that a site sends, and perhaps all that it is sent.
func (r *rig) muteSite() time.Duration {
	return r.strike(func(s *site) func() { return s.drop(100*r.rng.IntN(2), 100) })
}

func (r *rig) damageOutbox() time.Duration {
	s := r.sites[r.rng.IntN(2)]
	s.Kill()
	full := s == r.fullSite
	if full { // the page may have no room of its own yet
		s.disk.Free(r.t)
	}
	harness.ZeroPage(r.t, filepath.Join(string(s.disk), "data", "outbox.db"), r.rng.Float64())
	if full {
		s.disk.Fill(r.t)
	}
	r.startAgent(s)
	s.Stderr.Await(r.t, "connected to the hub")
	return 0
}

// fillSiteDisk lasts until the next such fault.
func (r *rig) fillSiteDisk() time.Duration {
	if r.fullSite != nil {
		r.fullSite.disk.Free(r.t)
		r.fullSite = nil
		return 0
	}
	r.fullSite = r.sites[r.rng.IntN(2)]
	r.fullSite.disk.Fill(r.t)
	return 0
}

func (r *rig) fillHubDisk() time.Duration {
	h := r.writer()
	h.disk.Fill(r.t)
	return r.through(linger, func() { h.disk.Free(r.t) })
}

// fillServerDisk restarts the server afterwards, as NATS requires.
func (r *rig) fillServerDisk() time.Duration {
	s := r.leader()
	logged := len(s.Stderr.String())
	harness.Eventually(r.t, func() error {
		if s.disk.Fill(r.t); !strings.Contains(s.Stderr.String()[logged:], "no space left") {
			return errors.New("the server has not run out of room")
		}
		return nil
	})
	return r.through(0, func() {
		s.disk.Free(r.t)
		s.Kill()
		r.startServer(s)
		s.awaitHealthy()
	})
}

func (r *rig) damageHistory() time.Duration {
	h := r.hubs[r.rng.IntN(len(r.hubs))]
	h.Stop()
	earlier, _ := filepath.Glob(filepath.Join(h.spec.Data, "history.db.damaged-*")) // the pattern is sound
	for _, path := range earlier {
		harness.Must(r.t, os.Remove(path))
	}
	harness.ZeroPage(r.t, filepath.Join(h.spec.Data, "history.db"), r.rng.Float64())
	r.start(h)
	return 0
}

// damageBucket strikes one replica of the KV bucket.
func (r *rig) damageBucket() time.Duration {
	s := r.leader()
	s.Kill()
	blocks := harness.Blocks(r.t, string(s.disk), r.shard.State().Name)
	harness.ZeroPage(r.t, blocks[r.rng.IntN(len(blocks))], r.rng.Float64())
	r.startServer(s)
	s.awaitHealthy()
	return 0
}

// noise is a site that toggles a check as fast as it may, for some seconds.
func (r *rig) noise() time.Duration {
	c := harness.Connect(r.t, client.Config{URL: r.urls, Creds: r.noisyCreds})
	defer c.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*linger)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		var entries []events.Entry
		for i := range 3000 {
			entries = append(entries, events.Entry{Cluster: "noisy", Payload: &events.Check{
				Name: fmt.Sprint("Check", i%5), Status: []events.Status{events.True, events.False}[i%2], Message: strings.Repeat("x", 500),
			}})
		}
		_ = c.Publish(ctx, entries...) // it may well be refused
	}()
	time.Sleep(500 * time.Millisecond)
	return r.through(0, func() { <-done })
}
