package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

var wrapsFlag = flag.Int("wraps", 6, "how often the soak wraps each stream")

// churn sends entries that fill both streams, from a fleet whose size stays the same.
func churn(t *testing.T, c *client.Client, round int) {
	var entries []events.Entry
	for i := range 300 {
		check := &events.Check{Name: "Till", Status: events.True, Message: fmt.Sprintf("%d %s", round, strings.Repeat("x", 300))}
		entries = append(entries, events.Entry{Cluster: fmt.Sprint("busy-", i%50), Payload: check})
	}
	harness.Publish(t, c, append(entries, slice("busy-0", "s", round%500, 5))...)
}

// wholeAfterTrimming checks all that must survive, for a cluster whose events are long gone.
func wholeAfterTrimming(t *testing.T, s *served, quiet string) {
	t.Helper()
	same := func(when string) {
		t.Helper()
		awaitBucket(t, s.client())
		harness.Eventually(t, func() error { return harness.APIAgrees(t.Context(), s.client(), "http://"+s.http) })
		_, item, _ := strings.Cut(s.cli.OK("get", "endpoints", "quiet", "-o", "json"), `"items"`)
		_, want, _ := strings.Cut(quiet, `"items"`)
		equal(t, when, item, want)
		contains(t, s.cli.OK("watch", "--initial", "--no-follow"), "quiet")
		equal(t, when+": epochs", len(harness.Verify(t, s.client())), 1)
	}
	same("after trimming")
	s.Kill()
	s.start()
	same("after a restart")
	s.cli.OK("rebuild", "--force")
	same("after a rebuild")
	s.cli.OK("replay", "--verify")
	fails(t, s.cli.Run("watch", "--from", "1", "--no-follow"), 1, "trimmed", "--initial")
}

func startQuiet(t *testing.T, flags ...string) (s *served, quiet string) {
	s = serve(t, append(flags, "--sync", "1s")...)
	harness.Publish(t, s.client(), patient(), slice("quiet", "s", 0, 3), harness.Probe("quiet", events.True))
	harness.AwaitCondition(t, s.client(), "quiet", events.ConditionReady, events.True)
	return s, s.cli.OK("get", "endpoints", "quiet", "-o", "json")
}

func TestSoakWrapsBothStreamsWithDiskAndMemoryLevel(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	s, quiet := startQuiet(t, "--log-size", "1MiB", "--status-size", "2MiB", "--pprof")
	c := s.client()
	var disk, memory []int64
	for round := 0; len(disk) < *wrapsFlag; round++ {
		churn(t, c, round)
		log, status := open(t, harness.Shard(c).Log()).State, open(t, harness.Shard(c).Status()).State
		if wraps := min(log.LastSeq*(log.Bytes/log.Msgs)/size, status.LastSeq*(status.Bytes/status.Msgs)/(2*size)); int(wraps) > len(disk) {
			disk, memory = append(disk, diskUse(filepath.Join(s.data, "nats"))), append(memory, liveHeap(t, s))
		}
	}
	t.Logf("bytes after each wrap: disk %d, live heap %d", disk, memory)
	// The server's blocks of up to 8 MiB are freed whole, so use swings by that much for each stream.
	if most := slices.Max(disk); most > 3*size+24<<20 {
		t.Errorf("the streams take %d bytes of disk", most)
	}
	// Blocks are cached whole too, and work in flight holds more until the hub has caught up.
	harness.Eventually(t, func() error {
		if least, now := slices.Min(memory), liveHeap(t, s); now > least+24<<20 {
			return fmt.Errorf("the live heap grew from %d to %d bytes", least, now)
		}
		return nil
	})
	wholeAfterTrimming(t, s, quiet)
}

func TestRetentionByAge(t *testing.T) {
	t.Parallel()
	s, quiet := startQuiet(t, "--log-retention", "2s", "--status-retention", "1s")
	c := s.client()
	churn(t, c, 0)
	log, status := open(t, harness.Shard(c).Log()).State.LastSeq, uint64(50)
	harness.Eventually(t, func() error {
		if open(t, harness.Shard(c).Log()).State.FirstSeq < log || open(t, harness.Shard(c).Status()).State.FirstSeq < status {
			return errors.New("old messages remain")
		}
		return nil
	})
	wholeAfterTrimming(t, s, quiet)
}

func diskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error { // files come and go meanwhile
		if err == nil {
			if info, err := d.Info(); err == nil && !d.IsDir() {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// liveHeap returns the bytes that a hub keeps after a collection. Resident memory would not do: it
// swings by more than a leak adds, with the moment at which the collector last ran.
func liveHeap(t *testing.T, s *served) (size int64) {
	t.Helper()
	profile, err := harness.Get("http://" + s.http + "/debug/pprof/heap?gc=1&debug=1")
	harness.Must(t, err)
	_, figure, _ := strings.Cut(profile, "# HeapAlloc = ")
	_, err = fmt.Sscan(figure, &size)
	harness.Must(t, err)
	return size
}
