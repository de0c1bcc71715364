package input

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
)

func TestExportedLines(t *testing.T) {
	const head = `{"time":"2026-01-01T00:00:00Z",`
	for _, c := range []struct{ subject, data, want string }{
		{"in.a=eu.probe", "\x81\xa6status\xc3", `"type":"probe","cluster":"a.eu","status":"True"}`},
		{"sys.tick", "\x80", `"type":"tick"}`},
		{"ctl.remove", `{"cluster":"a"}`, `"type":"remove","cluster":"a"}`},
		{"in.a.probe", "", `"type":"probe","cluster":"a","raw":""}`},
		{"in.a.weather", "{}", `"type":"weather","cluster":"a","raw":"e30="}`},
		{"in.a.tick", "{}", `"type":"tick","cluster":"a","subject":"fleet.main.in.a.tick","raw":"e30="}`},
	} {
		var got strings.Builder
		err := Export(&got, events.Record{Time: now, Subject: "fleet.main." + c.subject, Data: []byte(c.data)})
		if err != nil || got.String() != head+c.want+"\n" {
			t.Errorf("%s: %v\n got %swant %s", c.subject, err, &got, head+c.want)
		}
	}
}

// oddEntries are subjects and payloads that a careless export would change the meaning of.
var oddEntries = [][2]string{
	{"in.a.probe", ""},
	{"in.a.probe", "\xdd\xff\xff\xff\xff"},
	{"in.a.probe", `{"status":"up"}`},
	{"in.a.probe", `{"status":"false","time":"x","type":"tick","cluster":"b","raw":"","message":"` + "\xff<" + `"}`},
	{"in.a.probe", `{"status":true,"message":"` + strings.Repeat("x", events.MaxEntryBytes-30) + `"}`},
	{"in.a.probe", `{"status":true,"message":"` + strings.Repeat("\xff", events.MaxEntryBytes/2) + `"}`},
	{"in.a.probe", strings.Repeat("x", maxDocumentBytes)},
	{"in.a.PROBE", `{"status":true}`},
	{"in.a.probe.x", `{"status":true}`},
	{"in.A.probe", `{"status":true}`},
	{"in.\xff%.probe", `{"status":true}`},
	{"in..probe", `{"status":true}`},
	{"in.a", `{"status":true}`},
	{"ctl.probe", `{"status":true}`},
	{"in.a.remove", `{"cluster":"a"}`},
	{"in.a.node", `{"name":"n","allocatable":{"cpu":1e-999999999}}`},
	{"in.a.object", `{"kind":"NodeList","name":"n","items":[],"conditions":[{"type":"Ready","status":{"a":1}},null]}`},
	{"ctl.register", `{"cluster":"a","spec":{"syncMode":"Sideways"}}`},
	{"ctl.register", `{"cluster":"a","labels":{},"spec":{"zones":[],"taints":[{"key":"k","effect":"NoExecute","timeAdded":null}]}}`},
	{"ctl.policy", `{"name":"p","selecter":"a=b","failureThreshold":"0s","kinds":{"NodeList":{"conditions":[]}}}`},
	{"ctl.maintenance", `{"name":"m","selector":"","end":"0001-01-01T00:00:00Z"}`},
	{"ctl.maintenance", `{"name":"m","selector":""}`},
}

func checkExportFoldsTheSame(t *testing.T, log []Item) {
	t.Helper()
	var file strings.Builder
	for i := range log {
		log[i].Record.Seq = uint64(i + 1)
		if err := Export(&file, log[i].Record); err != nil {
			t.Fatal(err)
		}
	}
	encoded := func(items []Item) (lines []string) {
		for _, e := range replay(items) {
			lines = append(lines, string(must(events.JSON.EncodeEvent(e))))
		}
		return lines
	}
	if diff := cmp.Diff(encoded(log), encoded(readAll(t, newReader(), file.String()))); diff != "" {
		t.Errorf("(-log +export):\n%s", diff)
	}
}

func TestAnExportFoldsAsItsLogDoes(t *testing.T) {
	var log []Item
	fleet := sim.New(sim.Demo(now))
	for i := range 5000 {
		at, entry := fleet.Next()
		subject := events.EntrySubject("main", entry.Cluster, entry.Payload.EntryType())
		log = append(log, Item{Record: events.Record{Time: at, Subject: subject, Data: must(events.Msgpack.EncodePayload(entry.Payload))}})
		if i < len(oddEntries) {
			log = append(log, Item{Record: events.Record{Time: at.Add(-time.Microsecond), Subject: "fleet.main." + oddEntries[i][0], Data: []byte(oddEntries[i][1])}})
		}
	}
	checkExportFoldsTheSame(t, log)
}

func FuzzExport(f *testing.F) {
	for _, odd := range oddEntries {
		f.Add(odd[0], []byte(odd[1][:min(len(odd[1]), 200)]))
	}
	f.Fuzz(func(t *testing.T, subject string, data []byte) {
		checkExportFoldsTheSame(t, []Item{{Record: events.Record{Time: now, Subject: "fleet.main." + subject, Data: data}}})
	})
}
