package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type timed struct {
	At time.Duration
	events.Entry
}

func run(cfg Config, length time.Duration) (entries []timed) {
	cfg.Start = start
	for f := New(cfg); ; {
		at, entry := f.Next()
		if at.Sub(start) >= length {
			return entries
		}
		entries = append(entries, timed{at.Sub(start), entry})
	}
}

func TestEntriesDependOnTheConfigAlone(t *testing.T) {
	cfg := Demo(start)
	first := run(cfg, time.Minute)
	if diff := cmp.Diff(first, run(cfg, time.Minute)); diff != "" {
		t.Errorf("two runs differ:\n%s", diff)
	}
	if cfg.Seed++; cmp.Equal(first, run(cfg, time.Minute)) {
		t.Error("another seed gave the same entries")
	}
}

func TestEntriesAreValidOrderedAndNumbered(t *testing.T) {
	sent, last, ticks := map[string]uint64{}, time.Duration(0), 0
	for _, e := range run(Config{Seed: 7, Clusters: 23, Faults: 100, Ticks: true}, time.Hour) {
		if err := events.Validate(e.Payload); err != nil || e.At < last {
			t.Fatalf("%+v after %v: %v", e, last, err)
		}
		last = e.At
		switch p := e.Payload.(type) {
		case *events.Tick:
			ticks++
		case events.AgentPayload:
			if sent[e.Cluster]++; p.Sender().SourceSeq != sent[e.Cluster] || p.Sender().Source == "" {
				t.Fatalf("entry %d of %s has origin %+v", sent[e.Cluster], e.Cluster, p.Sender())
			}
		}
	}
	if ticks != 3600 || len(sent) != 23 {
		t.Errorf("%d ticks and %d clusters, want 3600 and 23", ticks, len(sent))
	}
}

func TestSteadyProbesAreEvenlySpread(t *testing.T) {
	entries := run(Config{Clusters: 100, ProbesOnly: true}, time.Minute)
	if len(entries) != 600 {
		t.Fatalf("%d entries, want 600", len(entries))
	}
	for i, e := range entries {
		if e.At != time.Duration(i)*100*time.Millisecond || e.Payload.(*events.Probe).Status != events.True {
			t.Fatalf("entry %d is %+v at %v", i, e.Payload, e.At)
		}
	}
}

func TestChangeShare(t *testing.T) {
	down, flips := map[string]bool{}, 0
	for _, e := range run(Config{Clusters: 1000, ProbesOnly: true, ChangeShare: 0.1}, 100*time.Second) {
		if now := e.Payload.(*events.Probe).Status == events.False; now != down[e.Cluster] {
			down[e.Cluster], flips = now, flips+1
		}
	}
	if flips < 900 || flips > 1100 {
		t.Errorf("%d of 10,000 probes flipped, want about a tenth", flips)
	}
}

func TestScriptedOutage(t *testing.T) {
	outage := CarrierOutage{Carrier: LTE, After: time.Minute, For: 5 * time.Minute, Trickle: 2 * time.Minute, StayDead: 2}
	returned := map[string]timed{}
	for _, e := range run(Config{Clusters: 80, ProbesOnly: true, Outages: []CarrierOutage{outage}}, 10*time.Minute) {
		if _, seen := returned[e.Cluster]; e.At >= time.Minute && !seen {
			returned[e.Cluster] = e
		}
	}
	var late []time.Duration
	for name, e := range returned {
		if p := e.Payload.(*events.Probe); e.At >= 70*time.Second {
			late = append(late, e.At)
			if from := e.At - time.Duration(p.AgeMs+p.SpanMs)*time.Millisecond; from != time.Minute {
				t.Errorf("%s backfills from %v, want the start of the outage", name, from)
			}
		}
	}
	if len(late) != 18 || len(returned) != 78 || returned["shop-03"].Payload != nil || returned["shop-07"].Payload != nil {
		t.Fatalf("%d clusters were heard again, %d of them late; want all but shop-03 and shop-07, and 18", len(returned), len(late))
	}
	if first, last := slices.Min(late), slices.Max(late); first < 6*time.Minute || last > 490*time.Second || last-first < time.Minute {
		t.Errorf("returns last from %v to %v, want them spread over 6m to 8m", first, last)
	}
}

func TestAFleetThatDiedStillEnds(t *testing.T) {
	entries := run(Config{Clusters: 1, ProbesOnly: true, Outages: []CarrierOutage{{Carrier: Fibre, StayDead: 1}}}, time.Minute)
	if last := entries[len(entries)-1]; last.Payload.EntryType() != events.EntryTick {
		t.Errorf("last entry is %+v, want a tick", last)
	}
}

func BenchmarkNext(b *testing.B) {
	const clusters = 100_000
	f := New(Config{Clusters: clusters, Start: start, Faults: 1})
	for f.round == 0 {
		f.Next()
	}
	b.ReportAllocs()
	for b.Loop() {
		f.Next()
	}
}
