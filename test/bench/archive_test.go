//go:build bench

package bench

import (
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	hubs "github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

const (
	day         = 24 * time.Hour
	fullSegment = 1 << 20
	// sourceLength is that of an agent's.
	sourceLength = 8
)

var longAgo = time.Now().UTC().Truncate(day).Add(-30 * day)

// probesOf returns n probes with 20 ms of jitter. As real agents do, each site has a random source, and has counted for a while.
func probesOf(clusters, n int) []events.Record {
	fleet, chance := sim.New(sim.Config{Seed: 1, Clusters: clusters, Start: longAgo, ProbesOnly: true, Faults: 1}), rand.New(rand.NewPCG(1, 1))
	records, senders := make([]events.Record, n), map[string]events.Origin{}
	for i := range records {
		at, e := fleet.Next()
		sender, ok := senders[e.Cluster]
		if !ok {
			name := binary.BigEndian.AppendUint64(nil, chance.Uint64())
			sender = events.Origin{Source: base32.StdEncoding.EncodeToString(name)[:sourceLength], SourceSeq: chance.Uint64N(1 << 18)}
		}
		sender.SourceSeq++
		senders[e.Cluster], *e.Payload.(events.AgentPayload).Sender() = sender, sender
		data, _ := events.Msgpack.EncodePayload(e.Payload) // the simulator's are valid
		at = at.Add(time.Duration(chance.Int64N(int64(20 * time.Millisecond))))
		records[i] = events.Record{Time: at, Subject: events.EntrySubject(events.DefaultShard, e.Cluster, events.EntryProbe), Data: data}
	}
	slices.SortStableFunc(records, func(a, b events.Record) int { return a.Time.Compare(b.Time) })
	return records
}

// archivedHub returns a hub that has those probes both in its log and in its archive, and the archive's folder.
func archivedHub(t *testing.T, clusters, n int) (*hub, string) {
	cfg, records := hubs.Defaults(), probesOf(clusters, n)
	cfg.Data = t.TempDir()
	harness.Must(t, hubs.Seed(t.Context(), cfg, func(yield func(events.Record, error) bool) {
		for i, rec := range records {
			rec.Seq = uint64(i + 1)
			yield(rec, nil)
		}
	}))
	h := startHub(t, "--data", cfg.Data, "--sync", "1s", "--log-retention", "100d")
	for h.open(streams.Shard.Checkpoints).State.Msgs == 0 { // a writer that stops leaves the snapshot that a segment waits for
		h.settle()
		h.Stop()
		h.start()
		harness.Eventually(t, h.client.JetStream().Conn().Flush)
	}
	last := records[n-1].Time.Truncate(time.Millisecond)
	h.await(func(s control.Status) bool { return !s.Archive.Newest.Before(last) })
	return h, filepath.Join(cfg.Data, "archive")
}

// TestArchive measures the size of a probe, a replay's speed and memory, and what writing a segment costs status.
func TestArchive(t *testing.T) {
	watchHost(t)
	scale := func(n int) int { return n * *clustersFlag / 100_000 }
	size := func(t *testing.T, clusters, n int, limit float64) (*hub, string) {
		h, folder := archivedHub(t, clusters, n)
		catalog, err := archive.List(t.Context(), archive.Folder(folder), events.DefaultShard)
		harness.Must(t, err)
		under(fmt.Sprintf("An archived probe, %d clusters", clusters), figuref("%.1f B", float64(catalog.Segments[0].Size)/float64(n)), figuref("%.0f B", limit))
		return h, folder
	}
	t.Run("size and speed", func(t *testing.T) {
		n := scale(2000) * int((archive.SegmentAge-5*time.Minute)/(10*time.Second)) // the least that a segment spans
		h, folder := size(t, scale(2000), n, 4)
		var ours, theirs float64
		for range 2 {
			ours = max(ours, perSecond(n, func() { h.cli.Discard("replay", "-o", "json", "--archive", folder) }))
			theirs = max(theirs, perSecond(n, func() { h.cli.Discard("replay", "-o", "json", "--archive", archive.Off) }))
		}
		atLeast("Replay from the archive", figuref("%.0f/s", ours), figuref("%.0f/s from the stream", theirs), 2)
	})
	t.Run("size of a large fleet", func(t *testing.T) { size(t, *clustersFlag, scale(fullSegment), 8) })
	t.Run("memory", func(t *testing.T) {
		clusters := max(scale(10), 1)
		h, folder := archivedHub(t, clusters, clusters*int(20*day/(10*time.Second)))
		h.Stop()
		peak := func(days time.Duration) float64 {
			return peakMebibytes(t, "replay", "-o", "json", "--archive", folder, "--until", longAgo.Add(days*day-time.Minute).Format(time.RFC3339))
		}
		atMost(fmt.Sprintf("Peak memory of a replay of 20 days, %d clusters", clusters), figuref("%.0f MiB", peak(20)), figuref("%.0f MiB for 2 days", peak(2)), 1.2)
	})
	t.Run("latency", func(t *testing.T) {
		h, p := startFleet(t, *clustersFlag, 0, "--log-size", "800MiB") // its second snapshot makes a full segment due
		for due := false; !due; {
			p.flood(20_000)
			snapshots, err := checkpoints.Store{Shard: harness.Shard(h.client)}.List(t.Context(), checkpoints.Snapshot)
			harness.Must(t, err)
			due = len(snapshots) > 0 && snapshots[len(snapshots)-1].LogSeq >= fullSegment
		}
		h.settle()
		began := time.Now()
		all := h.latencies(func() {
			for written := []string(nil); len(written) == 0 && time.Since(began) < harness.Deadline; {
				p.steady(time.Second)
				written, _ = filepath.Glob(filepath.Join(h.data, "archive", "*", "*", "*.parquet")) // the pattern is valid
			}
		})
		if took := time.Since(began); took >= harness.Deadline || took < 2*time.Second {
			t.Errorf("no segment was written meanwhile; it took %s", took)
		}
		p99 := all[len(all)*99/100]
		under(fmt.Sprintf("Probe to subscriber at 10,000/s, in the %.0f s that a full segment takes", time.Since(began).Seconds()),
			figure{p99, fmt.Sprintf("p99 %.1f ms (median %.1f, most %.0f)", p99, all[len(all)/2], all[len(all)-1])}, figure{50, "50 ms"})
	})
}

// peakMebibytes watches a command run. What the kernel reports at its end would include this process's memory.
func peakMebibytes(t *testing.T, args ...string) (peak float64) {
	cmd := exec.Command(harness.Binary(t, "fleetstream"), args...)
	harness.Must(t, cmd.Start())
	for ; ; time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // one that has ended has no such line
		_, rest, running := strings.Cut(string(status), "VmHWM:")
		if !running {
			harness.Must(t, cmd.Wait())
			return peak
		}
		kib, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
		peak = kib / 1024
	}
}
