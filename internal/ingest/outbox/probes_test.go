package outbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

func TestSteadyProbesCarryNothingExtraAndSpareTheDisk(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.run()
		s.probeFor(10*time.Second, events.True)
		before := s.db.Stats()
		s.probeFor(time.Hour, events.True)
		if after := s.db.Stats(); after.TxStats.GetWrite() != before.TxStats.GetWrite() {
			t.Error("a steady hour wrote to the disk")
		}
		s.want(slices.Repeat([]string{"True age=0s span=0s"}, 361)...)
	})
}

func TestAHiccupGivesNoSpan(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		s.probeFor(30*time.Second, events.True)
		s.want("True age=10s span=0s")
	})
}

func TestEightHoursOffline(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		for hour, status := range []events.Status{"True", "True", "True", "False", "True", "True", "True", "True"} {
			s.add(app("a", hour), app("b", hour))
			s.skew += 100 * time.Hour
			s.probeFor(time.Hour, status)
		}
		s.want("True age=5h0m10s span=2h59m50s", "False age=4h0m10s span=59m50s", "True age=10s span=3h59m50s", "a=7", "b=7")
	})
}

func TestABreakInProbingEndsASpan(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.probeFor(time.Minute, events.True)
		time.Sleep(time.Minute)
		s.probeFor(time.Minute, events.True)
		must(t, s.Close())
		s.open()
		s.probeFor(time.Minute, events.True)
		s.want("True age=3m10s span=50s", "True age=1m10s span=50s", "True age=10s span=50s")
	})
}

func TestACrashLosesAtMostAMinuteOfASpan(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		s.probeFor(time.Hour, events.False)
		s.crash()
		s.skew = -1000 * time.Hour
		s.open()
		s.want("False age=1m0s span=59m0s")
	})
}

func TestARebootNeverMakesAProbeFresh(t *testing.T) {
	for name, c := range map[string]struct {
		off, skew time.Duration
		want      []string
	}{
		"long":              {off: 2 * time.Hour, want: []string{"False age=2h0m30s span=59m50s"}},
		"quick":             {want: []string{"False age=15m0s span=45m20s"}},
		"clock stood still": {off: 2 * time.Hour, skew: -2 * time.Hour, want: []string{"False age=15m0s span=45m20s"}},
		"clock reset":       {off: time.Hour, skew: -100_000 * time.Hour},
		"clock leapt":       {off: time.Hour, skew: 100_000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(t *testing.T, s *site) {
				s.probeFor(time.Hour, events.False)
				must(t, s.Close())
				time.Sleep(c.off)
				s.boot, s.booted, s.skew = "second", time.Now(), c.skew
				time.Sleep(20 * time.Second)
				s.open()
				s.want(c.want...)
				if aside := strings.Contains(s.deadLetters(), "cannot be dated"); aside != (c.want == nil) {
					t.Errorf("set aside: %q", s.deadLetters())
				}
			})
		})
	}
}

func TestAResentProbeAgesAndAGrownOneIsNumberedAnew(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.losesAcks = true
		s.run()
		s.probeFor(20*time.Second, events.True)
		s.stop()
		seqs := map[uint64]int64{}
		for _, p := range s.hub.log {
			seqs[p.Sender().SourceSeq] = p.(*events.Probe).AgeMs
		}
		if len(seqs) != 2 || seqs[1] < 9000 || seqs[2] < 9000 {
			t.Errorf("last age by sequence: %v", seqs)
		}
	})
}

func TestAProbeOvertakesALargeSyncOnASlowLink(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.perByte = time.Second / 2000
		for i := range 600 {
			s.add(bulky(fmt.Sprint("app-", i), 1, 1000))
		}
		s.run()
		s.probeFor(4*time.Minute, events.True)
		s.stop()
		probes := 0
		for _, p := range s.hub.log {
			if probe, ok := p.(*events.Probe); ok && probe.AgeMs <= 5000 && probe.SpanMs == 0 {
				probes++
			}
		}
		if probes != 24 || s.Len() == 0 || len(s.hub.objects) < 300 {
			t.Errorf("%d of 24 probes were fresh; %d objects arrived and %d wait", probes, len(s.hub.objects), s.Len())
		}
	})
}

func TestADeadLinkIsRedialledWellInsideTheSilenceLimit(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.run()
		s.probeFor(time.Minute, events.True)
		s.hub.set(func() { s.hub.deaf, s.hub.log = true, nil })
		s.probeFor(20*time.Second, events.True)
		s.stop()
		if s.hub.redials != 1 || len(s.hub.log) == 0 {
			t.Errorf("%d redials, %d entries", s.hub.redials, len(s.hub.log))
		}
	})
}

func TestProbeHistoryIsBounded(t *testing.T) {
	withSite(t, func(_ *testing.T, s *site) {
		s.Outbox.cfg.MaxBytes = MinBytes
		for range 100 {
			s.probeFor(10*time.Second, events.True)
			s.probeFor(10*time.Second, events.False)
		}
		var want []string
		for i := 20; i > 0; i-- {
			want = append(want, fmt.Sprintf("%s age=%s span=0s", []string{"True", "False"}[i%2], time.Duration(i)*DefaultInterval))
		}
		s.want(want...)
	})
}
