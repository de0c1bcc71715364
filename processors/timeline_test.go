package processors_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// fleet runs a timeline, and its twin with a restore after every entry.
type fleet struct {
	*twins
	narrator
	now   time.Time
	seq   uint64
	lines []string       // told since the last want
	all   []events.Event // every event so far
}

func newFleet(t *testing.T) *fleet {
	return &fleet{twins: newTwins(t, processors.Options{}), now: origin}
}

func instant(offset string) time.Time { return origin.Add(must(time.ParseDuration(offset))) }

func (f *fleet) at(offset string) *fleet {
	f.now = instant(offset)
	return f
}

// send applies an entry whose fields are written as JSON, without the braces and with ' for ".
func (f *fleet) send(entryType events.EntryType, cluster, fields string) *fleet {
	f.t.Helper()
	f.seq++
	data := "{" + strings.ReplaceAll(fields, "'", `"`) + "}"
	return f.note(f.apply(events.Record{Seq: f.seq, Time: f.now, Subject: events.EntrySubject("main", cluster, entryType), Data: []byte(data)}))
}

func (f *fleet) note(out []events.Event) *fleet {
	f.all, f.lines = append(f.all, out...), append(f.lines, f.tell(out)...)
	return f
}

func (f *fleet) ctl(entryType events.EntryType, fields string) *fleet {
	return f.send(entryType, "", fields)
}
func (f *fleet) tick() *fleet { return f.ctl("tick", "") }
func (f *fleet) probe(cluster, status string) *fleet {
	return f.send("probe", cluster, "'status':'"+status+"'")
}

// patient keeps silence out of a timeline, and starts cluster a.
func (f *fleet) patient() *fleet {
	return f.ctl("policy", "'name':'patient','priority':-1,'silenceLimit':'100h'").probe("a", "True").skip()
}

// object writes an object of cluster a. Conditions are written Type=Status/Reason@observedGeneration.
func (f *fleet) object(kind, name string, generation int, conditions ...string) *fleet {
	var list []string
	for _, c := range conditions {
		w := append(strings.FieldsFunc(c, func(r rune) bool { return strings.ContainsRune("=/@", r) }), "0")
		list = append(list, fmt.Sprintf("{'type':'%s','status':'%s','reason':'%s','observedGeneration':%s}", w[0], w[1], w[2], w[3]))
	}
	return f.send("object", "a", fmt.Sprintf("'kind':'%s','namespace':'n','name':'%s','generation':%d,'conditions':[%s]",
		kind, name, generation, strings.Join(list, ",")))
}

// until moves time without an entry.
func (f *fleet) until(offset string) *fleet {
	return f.at(offset).note(f.do(func(fold *processors.Fold) []events.Event { return fold.AdvanceTo(f.now) }))
}

func (f *fleet) tickUntil(offset string) *fleet {
	for end := instant(offset); f.now.Before(end); f.tick() {
		f.now = f.now.Add(min(end.Sub(f.now), 15*time.Second))
	}
	return f
}

func (f *fleet) skip() *fleet {
	f.lines = nil
	return f
}

// only keeps the lines that hold some text.
func (f *fleet) only(text string) *fleet {
	f.lines = slices.DeleteFunc(f.lines, func(line string) bool { return !strings.Contains(line, text) })
	return f
}

func (f *fleet) want(lines ...string) *fleet {
	f.t.Helper()
	if !slices.Equal(lines, f.lines) {
		f.t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(f.lines, "\n"), strings.Join(lines, "\n"))
	}
	return f.skip()
}

func (f *fleet) wantNothing() *fleet {
	f.t.Helper()
	return f.want()
}

func eventsOf[E events.Event](list []events.Event) (found []E) {
	for _, e := range list {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func last[E events.Event](f *fleet) E {
	found := eventsOf[E](f.all)
	return found[len(found)-1]
}

func equal[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}
