package processors_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

func TestEveryOperatorsEntrySaysWhoWroteIt(t *testing.T) {
	seen := map[events.EntryType]bool{}
	w := processors.New(processors.Options{})
	for _, rec := range everyType() {
		address := events.ParseAddress(rec.Subject)
		payload, _ := events.DecodePayload(address.Type, rec.Data)
		signed, isSigned := payload.(events.OperatorPayload)
		if isSigned {
			signed.Signature().By = "ops"
			rec.Data = must(events.Msgpack.EncodePayload(signed))
		}
		out := w.Apply(rec)
		if !isSigned || len(eventsOf[*events.RejectedEvent](out)) > 0 {
			continue
		}
		change, ok := out[len(out)-1].(*events.ChangeEvent)
		if !ok || change.By != "ops" || change.Kind != address.Type || change.Name == "" {
			t.Fatalf("entry %d, a %s, ends with %+v", rec.Seq, address.Type, out[len(out)-1])
		}
		seen[address.Type] = true
	}
	for _, entryType := range events.EntryTypes() {
		if seen[entryType] != (entryType.Channel() == events.ChannelOperator) {
			t.Errorf("%s gave a change event: %t; an operator's entry must embed events.Author", entryType, seen[entryType])
		}
	}
}

func TestChangesWithNoAuthor(t *testing.T) {
	w, start := newTwins(t, processors.Options{}), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	const window = `{"name":"w","cluster":"a","start":"2026-01-01T00:00:00Z","end":"2026-01-01T01:00:00Z"}`
	large := `{"name":"p","kinds":{"Pod":{"conditions":["` + strings.Repeat("x", 200<<10) + `"]}}}`
	for i, step := range []struct {
		kind  events.EntryType
		entry string
		want  []*events.ChangeEvent
	}{
		{"register", `{"cluster":"a"}`, nil},
		{"group", `{"name":"g"}`, nil},
		{"policy", `{"name":"p","deleted":true}`, nil},
		{"policy", `{"name":"p","by":"ops"}`, []*events.ChangeEvent{{By: "ops", Kind: "policy", Name: "p", Entry: `{"name":"p"}`}}},
		{"policy", `{"name":"p"}`, nil},
		{"policy", large, []*events.ChangeEvent{{Kind: "policy", Name: "p", Previous: `{"name":"p"}`, Truncated: true}}},
		{"maintenance", window, []*events.ChangeEvent{{Kind: "maintenance", Name: "w", Entry: window}}},
	} {
		out := w.apply(events.Record{Seq: uint64(i + 1), Time: start, Subject: events.EntrySubject("main", "", step.kind), Data: []byte(step.entry)})
		wantChanges(t, out, step.want)
	}
	out := w.do(func(f *processors.Fold) []events.Event { return f.AdvanceTo(start.Add(26 * time.Hour)) })
	wantChanges(t, out, []*events.ChangeEvent{{Kind: "maintenance", Name: "w", Deleted: true, Previous: window}})
}

func wantChanges(t *testing.T, out []events.Event, want []*events.ChangeEvent) {
	t.Helper()
	if diff := cmp.Diff(want, eventsOf[*events.ChangeEvent](out), cmpopts.IgnoreTypes(events.Header{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%.2000s", diff)
	}
}
