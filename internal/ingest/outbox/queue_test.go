package outbox

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
)

func TestCoalescingRespectsSyncs(t *testing.T) {
	type adds = []events.AgentPayload
	every := Scope{Of: events.EntryObject}
	for name, c := range map[string]struct {
		add  adds
		want string
	}{
		"latest state":             {adds{app("a", 1), app("b", 1), app("a", 2)}, "a=2 b=1"},
		"not before a begin":       {adds{app("a", 1), begin, app("a", 2), end}, "begin a=2 end"},
		"not behind an end":        {adds{begin, app("a", 1), end, app("a", 2)}, "begin a=2 end"},
		"syncs do not pile up":     {adds{begin, app("a", 1), end, begin, app("a", 2), end}, "begin a=2 end"},
		"an unfinished second":     {adds{begin, app("a", 1), app("b", 1), end, begin, app("a", 2)}, "b=1 begin a=2"},
		"inside a sync of another": {adds{begin, app("a", 1), end, every.Sync("begin"), app("a", 2), every.Sync("end")}, "begin a=1 end begin a=2 end"},
		"an end without a begin":   {adds{app("a", 1), end}, "a=1"},
		"an invalid write":         {adds{begin, app("a\n", 1), app("b", 1), end}, "begin b=1"},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(_ *testing.T, s *site) {
				s.add(c.add...)
				s.want(strings.Fields(c.want)...)
			})
		})
	}
}

func TestWhatWasSentKeepsItsSequenceAndContent(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.losesAcks = true
		s.run()
		s.add(app("a", 1))
		s.add(app("a", 2))
		s.crash()
		first := *s.hub.log[0].Sender()
		s.hub.losesAcks, s.hub.log = false, nil
		s.open()
		s.run()
		if again, next := *s.hub.log[0].Sender(), *s.hub.log[1].Sender(); again != first || next.Source == first.Source || next.SourceSeq <= first.SourceSeq {
			t.Errorf("sent as %v, then as %v and %v", first, again, next)
		}
		s.want("a=1", "a=2")
	})
}

func TestARefusedEntryIsSetAsideWithItsEnd(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.refuses = "b"
		s.add(begin, app("a", 1), app("b", 1), app("c", 1), end, app("d", 1))
		s.want("begin", "a=1", "c=1", "d=1")
		if !strings.Contains(s.deadLetters(), `"error":"refused","type":"object","name":"b"`) {
			t.Errorf("set aside: %s", s.deadLetters())
		}
	})
}

func TestTheFolderIsBoundedAndAnOverflowEndsNoSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 1 << 20
		s := newSite(t, limit)
		s.add(begin)
		var err error
		for i := 0; err == nil; i++ {
			s.add(bulky("in\nvalid", 1, 500))
			_, err = s.Add(bulky(fmt.Sprint("app-", i), 1, 100+i*37%3000))
		}
		if !errors.Is(err, ErrFull) {
			t.Fatal(err)
		}
		var size int64
		files, _ := filepath.Glob(filepath.Join(s.cfg.Dir, "*"))
		for _, file := range files {
			info, err := os.Stat(file)
			must(t, err)
			size += info.Size()
		}
		if size > limit || len(files) != 3 {
			t.Errorf("%v hold %d bytes", files, size)
		}
		s.add(begin)
		if _, err := s.Add(bulky("left-out", 1, 4000)); !errors.Is(err, ErrFull) {
			t.Fatal(err)
		}
		s.run()
		s.hub.log = nil
		s.add(end)
		s.want()
	})
}

// TestTheHubEndsUpWithTheSitesState mixes writes, syncs, overflows, crashes and lost acknowledgements.
func TestTheHubEndsUpWithTheSitesState(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &model{site: newSite(t, MinBytes), rand: rand.New(rand.NewPCG(seed, 0)), live: map[string]*events.Object{}}
				m.run()
				for range 120 {
					m.step()
				}
				m.hub.set(func() { m.hub.offline, m.hub.losesAcks = false, false })
				for time.Sleep(time.Minute); m.lost; time.Sleep(time.Minute) {
					m.sync()
				}
				m.stop()
				m.check()
			})
		})
	}
}

type model struct {
	*site
	rand    *rand.Rand
	live    map[string]*events.Object
	names   []string // the latest name in each slot; none is used again once deleted
	changes int
	lost    bool // a change was not taken, so a sync is due
}

func (m *model) try(p events.AgentPayload) {
	_, err := m.Add(p)
	if m.lost = m.lost || err != nil; !errors.Is(err, ErrFull) {
		must(m.t, err)
	}
	synctest.Wait()
}

func (m *model) change() {
	m.changes++
	if len(m.names) < 12 {
		m.names = append(m.names, "")
	}
	slot := m.rand.IntN(len(m.names))
	old := m.live[m.names[slot]]
	if old != nil && m.rand.IntN(3) == 0 {
		delete(m.live, old.Name)
		m.try(KeyOf(old).Deletion())
		return
	}
	if old == nil {
		m.names[slot] = fmt.Sprint("app-", m.changes)
	}
	m.live[m.names[slot]] = bulky(m.names[slot], m.changes, m.rand.IntN(6000))
	m.try(m.live[m.names[slot]])
}

func (m *model) sync() {
	m.lost = false
	m.try(begin)
	for _, name := range slices.Sorted(maps.Keys(m.live)) {
		if m.rand.IntN(8) == 0 {
			m.change()
		}
		if object := m.live[name]; object != nil {
			m.try(object)
		}
	}
	m.try(end)
}

func (m *model) step() {
	switch n := m.rand.IntN(20); n {
	case 0, 1:
		m.sync()
	case 2:
		m.crash()
		m.open()
		m.run()
	case 3, 4:
		m.hub.set(func() { m.hub.offline = !m.hub.offline })
	case 5, 6:
		m.hub.set(func() { m.hub.losesAcks = !m.hub.losesAcks })
	case 7, 8, 9:
		m.probeFor(DefaultInterval, []events.Status{events.True, events.True, events.False}[n-7])
	default:
		m.change()
	}
}

func (m *model) check() {
	want := map[string]string{}
	for name, object := range m.live {
		want[name] = object.Revision
	}
	if diff := cmp.Diff(want, m.hub.objects); diff != "" || m.Len() > 0 {
		m.t.Errorf("%d entries wait, and the hub holds (-site +hub):\n%s", m.Len(), diff)
	}
	for _, e := range m.hub.events {
		if object, ok := e.(*events.ObjectEvent); ok && object.Deleted && m.live[object.Name] != nil {
			m.t.Errorf("the hub deleted %s, which has existed ever since", object.Name)
		}
	}
	checkSequences(m.t, m.hub.log)
}

// checkSequences wants one source, and each sequence either the highest so far or a true repeat.
func checkSequences(t *testing.T, log []events.AgentPayload) {
	t.Helper()
	var highest uint64
	seen := map[uint64]string{}
	for _, p := range log {
		origin, content := *p.Sender(), brief(p)
		if probe, ok := p.(*events.Probe); ok {
			content = string(probe.Status)
		}
		content += " from " + origin.Source
		if origin.SourceSeq <= highest && seen[origin.SourceSeq] != content {
			t.Fatalf("%v carries %q after sequence %d, and was %q", origin, content, highest, seen[origin.SourceSeq])
		}
		highest, seen[origin.SourceSeq] = max(highest, origin.SourceSeq), content
	}
}
