// Package archive uses the archive as its users do: through a hub, the commands and a query engine.
package archive

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

// midnight is the one that the seeded past begins two minutes before.
var midnight = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -20)

func stamp(afterMidnight time.Duration) string {
	return midnight.Add(afterMidnight).Format(time.RFC3339)
}

// past is an unlucky fleet around midnight and again two days on, with bad entries among its own, and
// a clock that is set back over midnight. The cluster lab fails for its Deployment.
func past() (records []events.Record) {
	add := func(at time.Time, subject string, data []byte) {
		records = append(records, events.Record{Seq: uint64(len(records) + 1), Time: at, Subject: "fleet.main." + subject, Data: data})
	}
	for _, start := range []time.Time{midnight.Add(-2 * time.Minute), midnight.Add(50 * time.Hour)} {
		cfg := sim.Demo(start)
		cfg.Clusters, cfg.Ticks = 12, true
		for fleet, at := sim.New(cfg), start; at.Before(start.Add(4 * time.Minute)); {
			var e events.Entry
			at, e = fleet.Next()
			data, _ := events.Msgpack.EncodePayload(e.Payload)
			add(at.Add(123*time.Microsecond), strings.TrimPrefix(events.EntrySubject("main", e.Cluster, e.Payload.EntryType()), "fleet.main."), data)
			if e.Payload.EntryType() == events.EntryTick {
				add(at, "in.lab.probe", []byte(`{"status":"true"}`))
			}
			switch {
			case e.Payload.EntryType() != events.EntryTick:
			case at.Equal(midnight.Add(-time.Minute)):
				add(at, "in.lab.object", []byte(`{"group":"apps","kind":"Deployment","namespace":"shop","name":"till","conditions":[{"type":"Ready","status":"False","reason":"Crashing"}]}`))
				add(at, "ctl.policy", []byte(`{"name":"strict","priority":9,"kinds":{"Deployment":{"grace":"5s"}}}`))
				add(at, "in.lab.probe", []byte{0xdd, 0xff, 0xff, 0xff, 0xff})
				add(at, "in.lab.probe", nil)
				add(at, "in.Not_A_Name.nonsense", []byte("what"))
				add(at, "in.large.check", []byte(strings.Repeat("x", 1<<20-100)))
			case at.Equal(midnight.Add(time.Second)):
				add(at.Add(-3*time.Second), "in.lab.probe", []byte(`{"status":"True"}`))
			}
		}
	}
	return records
}

// seeded gives a hub that past.
func seeded(t *testing.T) func(*hub.Config) {
	return func(cfg *hub.Config) {
		harness.Must(t, hub.Seed(t.Context(), *cfg, func(yield func(events.Record, error) bool) {
			for _, rec := range past() {
				yield(rec, nil)
			}
		}))
	}
}

// brief has a hub archive and trim all the time.
func brief(cfg *hub.Config) { cfg.LogAge = time.Second }

func folderOf(h *harness.Hub) string { return filepath.Join(h.Config.Data, "archive") }

// offline is a command line that has no hub to reach.
func offline(t *testing.T) harness.CLI {
	return harness.NewCLI(t, "nats://"+harness.FreeAddress(t), "http://"+harness.FreeAddress(t))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func state(t *testing.T, stream streams.Stream) streams.Handle { return must(stream.Open(t.Context())) }

// awaitTrim waits until all that is in the log now has left it.
func awaitTrim(t *testing.T, c *client.Client) {
	t.Helper()
	last := state(t, harness.Shard(c).Log()).State.LastSeq
	harness.Eventually(t, func() error {
		if first := state(t, harness.Shard(c).Log()).State.FirstSeq; first <= last {
			return fmt.Errorf("the log begins at %d, and not after %d", first, last)
		}
		return nil
	})
}

// snapshot restarts a hub until it has left its first snapshot behind, as a writer at rest does.
func snapshot(t *testing.T, h *harness.Hub) {
	t.Helper()
	harness.Eventually(t, func() error {
		c := h.Client()
		if state(t, harness.Shard(c).Checkpoints()).State.Msgs > 0 {
			return nil
		}
		if _, err := control.GetStatus.Ask(t.Context(), c.JetStream().Conn(), c.Shard(), control.None{}); err != nil {
			return err
		}
		h.Stop()
		h.Start()
		return errors.New("no snapshot")
	})
}

func awaitStatus(t *testing.T, c *client.Client, holds func(control.Archive) bool) (status control.Status) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		status, err = control.GetStatus.Ask(t.Context(), c.JetStream().Conn(), c.Shard(), control.None{})
		if err == nil && !holds(*status.Archive) {
			err = fmt.Errorf("the archive is %+v", status.Archive)
		}
		return err
	})
	return status
}

// segments returns the paths of a folder's segments, in order.
func segments(folder string) []string {
	paths := must(filepath.Glob(filepath.Join(folder, "shard=main", "day=*", "*.parquet")))
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	return paths
}

// segmentAt returns the path of the segment that holds a time of the seeded past, and its end. Where
// segments end depends on when the hub took its snapshots.
func segmentAt(t *testing.T, folder string, afterMidnight time.Duration) (path string, end time.Time) {
	t.Helper()
	catalog := must(archive.List(t.Context(), archive.Folder(folder), "main"))
	for _, at := range catalog.Segments {
		if end = must(catalog.Header(t.Context(), at)).End; end.After(midnight.Add(afterMidnight)) {
			return filepath.Join(folder, at.Name), end
		}
	}
	t.Fatalf("the archive ends at %s", end)
	return "", end
}

func flipByte(t *testing.T, path string) (undo func()) {
	data := must(os.ReadFile(path))
	flip := func() {
		data[len(data)/2] ^= 1
		harness.Must(t, os.WriteFile(path, data, 0o600))
	}
	flip()
	return flip
}

func readLog(t *testing.T, c *client.Client, from uint64) (records []events.Record) {
	t.Helper()
	for rec, err := range c.ReadLog(t.Context(), from) {
		harness.Must(t, err)
		records = append(records, rec)
	}
	return records
}

// readError returns the error that ends a reading of the whole log, if any.
func readError(t *testing.T, c *client.Client) error {
	for _, err := range c.ReadLog(t.Context(), 1) {
		if err != nil {
			return err
		}
	}
	return nil
}

// beginsWith compares entries to the millisecond.
func beginsWith(t *testing.T, got, want []events.Record) {
	t.Helper()
	if len(got) < len(want) {
		t.Fatalf("got %d entries, want %d or more", len(got), len(want))
	}
	for i, w := range want {
		if g := got[i]; g.Seq != w.Seq || g.Time.UnixMilli() != w.Time.UnixMilli() || g.Subject != w.Subject || string(g.Data) != string(w.Data) {
			t.Fatalf("got entry %d %s %q %.100q, want %d %s %q %.100q", g.Seq, g.Time, g.Subject, g.Data, w.Seq, w.Time, w.Subject, w.Data)
		}
	}
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want || want == "" {
		t.Errorf("%s differs (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func fails(t *testing.T, r harness.Result, parts ...string) {
	t.Helper()
	if r.Code == 0 {
		t.Errorf("it succeeded, and printed:\n%.500s%s", r.Stdout, r.Stderr)
	}
	contains(t, r.Stderr, parts...)
}
