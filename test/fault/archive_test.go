//go:build real && linux

package fault

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

// giveArchive has a hub reach its archive by a link that a fault can turn away. All hubs write, so
// those that share a folder race for every segment.
func (r *rig) giveArchive(h *hubProcess, shared bool) {
	if h.archive = filepath.Join(string(h.disk), "archive"); shared {
		h.archive = filepath.Join(r.dir, "archive")
	}
	h.spec.Archive = filepath.Join(r.dir, h.name+"-archive")
	harness.Must(r.t, os.MkdirAll(h.archive, 0o700))
	h.mount(h.archive)
}

func (h *hubProcess) mount(target string) {
	harness.Must(h.t, errors.Join(os.Symlink(target, h.spec.Archive+".new"), os.Rename(h.spec.Archive+".new", h.spec.Archive)))
}

func (r *rig) awaitMetric(h *hubProcess, sample string) {
	harness.Eventually(r.t, func() error {
		answer, err := http.Get(h.url() + "/metrics") // with the run's token
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		scrape, err := io.ReadAll(answer.Body)
		if err == nil && !strings.Contains(string(scrape), sample) {
			err = fmt.Errorf("%s does not show %s", h.name, sample)
		}
		return err
	})
}

// loseArchive takes every hub's store away across a failover, and half of the time fills the log too.
func (r *rig) loseArchive() time.Duration {
	for _, h := range r.hubs {
		h.mount(os.DevNull)
	}
	r.stopWriter() // its last snapshot makes a segment due
	r.awaitHubs()
	r.awaitMetric(r.writer(), `archive_failing{shard="main"} 1`)
	stall := r.awaitFlow()
	if r.rng.IntN(2) == 0 {
		r.fillLog()
	}
	for _, h := range r.hubs {
		h.mount(h.archive)
		r.awaitMetric(h, `archive_failing{shard="main"} 0`)
	}
	return stall
}

// verifyArchives checks each hub's archive against the stream: its entries, and the events that they fold to.
func (r *rig) verifyArchives() {
	stored := r.open(r.shard.Status()).State.LastSeq
	for range 2 { // a run needs a snapshot to start from, and a later one to end at
		r.stopWriter()
		r.awaitHubs()
	}
	for _, h := range r.hubs {
		src := replay.Source{Shard: streams.Shard{Name: r.shard.Name}, Archive: archive.Folder(h.archive)}
		harness.Eventually(r.t, func() error {
			end, notes, err := replay.ArchiveEnd(r.t.Context(), src)
			if err != nil || len(notes) > 0 || end.At.StatusSeq < stored {
				return fmt.Errorf("the archive of %s ends at event %d, before %d: %v (%w)", h.name, end.At.StatusSeq, stored, notes, err)
			}
			return nil
		})
		harness.Eventually(r.t, func() error { return r.sameAsStream(src) })
	}
}

func (r *rig) sameAsStream(src replay.Source) error {
	ctx := r.t.Context()
	archived, seen := map[uint64]string{}, map[string]bool{}
	spell := func(rec events.Record) string {
		return fmt.Sprint(rec.Seq, rec.Time.UnixMilli(), rec.Subject, string(rec.Data))
	}
	var breaks []string
	var doubled error
	err := replay.All(ctx, src, func(note string) { breaks = append(breaks, note) }, func(rec events.Record) bool {
		if archived[rec.Seq] = spell(rec); seen[spell(rec)] {
			doubled = fmt.Errorf("entry %d is archived twice", rec.Seq)
		}
		seen[spell(rec)] = true
		return true
	})
	if err = errors.Join(err, doubled); err != nil {
		return err
	}
	compared := 0
	for rec, err := range r.client.ReadLog(ctx, r.open(r.shard.Log()).State.FirstSeq) {
		if err != nil {
			return err
		}
		if held, ok := archived[rec.Seq]; ok && held != spell(rec) {
			return fmt.Errorf("the archive has %q, and the log %q", held, spell(rec))
		} else if ok {
			compared++
		}
	}
	epochs, _, err := replay.Verify(ctx, src, func(uint64, uint64) {})
	if err == nil && (compared == 0 || epochs[len(epochs)-1].DiffersAt > 0 || epochs[len(epochs)-1].Equal == 0) {
		err = fmt.Errorf("%d entries were compared, and a fold of the archive gives %+v", compared, epochs)
	}
	if err == nil {
		r.t.Logf("%d archived entries, %d of them still in the log; %+v; %q", len(seen), compared, epochs, breaks)
	}
	return err
}
