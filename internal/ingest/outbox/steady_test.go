package outbox

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

func withSends(t *testing.T, test func(*testing.T, *site)) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.takesSends = true
		s.run()
		test(t, s)
	})
}

func TestRepeatedProbesAreShortAndEverySecondIsAcknowledged(t *testing.T) {
	withSends(t, func(t *testing.T, s *site) {
		for _, status := range append(slices.Repeat([]events.Status{events.True}, 7), events.False) {
			s.add(&events.Probe{Status: status, Reason: events.ReasonReady, Version: "v1", Agent: "a"})
			time.Sleep(DefaultInterval)
		}
		var got []string
		for _, p := range s.hub.log {
			probe := p.(*events.Probe)
			got = append(got, fmt.Sprint(probe.Status, probe.Reason, probe.Version, probe.Agent, probe.SpanMs))
		}
		whole, short := "TrueClusterReadyv1a0", "True0"
		if want := []string{whole, short, short, short, short, short, whole, "FalseClusterReadyv1a0"}; !slices.Equal(got, want) || s.hub.sends != 3 {
			t.Errorf("the hub got %q, %d of them without acknowledging", got, s.hub.sends)
		}
		if len(s.hub.events) != 2 { // the cluster's health, and its group's
			t.Errorf("the short probes changed something: %d events", len(s.hub.events))
		}
	})
}

func TestADeadLinkIsLeftInTimeWhicheverProbeMeetsIt(t *testing.T) {
	for _, before := range []time.Duration{10 * time.Second, 20 * time.Second} {
		withSends(t, func(t *testing.T, s *site) {
			s.probeFor(before, events.True)
			s.hub.set(func() { s.hub.deaf = true })
			s.probeFor(time.Minute, events.True)
			for _, e := range s.hub.events {
				if health, ok := e.(*events.HealthEvent); ok && health.Condition(events.ConditionReady).Status != events.True {
					t.Errorf("after %s of probes: %+v", before, health)
				}
			}
			if s.hub.redials != 1 {
				t.Errorf("%d redials", s.hub.redials)
			}
		})
	}
}

func TestBackfillBeginsAtAProbeThatWasLostUnnoticed(t *testing.T) {
	withSends(t, func(_ *testing.T, s *site) {
		s.probeFor(10*time.Second, events.True)
		s.hub.set(func() { s.hub.deaf = true })
		s.probeFor(10*time.Second, events.True)
		s.hub.set(func() { s.hub.deaf, s.hub.offline = false, true })
		s.probeFor(30*time.Second, events.True)
		s.stop()
		s.hub.offline = false
		s.want("True age=0s span=0s", "True age=10s span=30s")
	})
}

func TestEveryProbeIsAcknowledgedWhereTimeIsShort(t *testing.T) {
	for name, change := range map[string]func(*site){
		"a long interval": func(s *site) { s.cfg.Interval = 15 * time.Second },
		"a NATS cluster":  func(s *site) { s.hub.clustered = true },
	} {
		withSends(t, func(t *testing.T, s *site) {
			s.crash()
			change(s)
			s.open()
			s.run()
			if s.probeFor(time.Minute, events.True); s.hub.sends > 0 || len(s.hub.log) != 6 {
				t.Errorf("%s: %d probes, %d of them without acknowledging", name, len(s.hub.log), s.hub.sends)
			}
		})
	}
}
