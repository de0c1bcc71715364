package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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
	s, quiet := startQuiet(t, "--log-size", "1MiB", "--status-size", "2MiB")
	c := s.client()
	var disk, memory []int64
	for round := 0; len(disk) < *wrapsFlag; round++ {
		churn(t, c, round)
		log, status := open(t, harness.Shard(c).Log()).State, open(t, harness.Shard(c).Status()).State
		if wraps := min(log.LastSeq*(log.Bytes/log.Msgs)/size, status.LastSeq*(status.Bytes/status.Msgs)/(2*size)); int(wraps) > len(disk) {
			disk, memory = append(disk, diskUse(filepath.Join(s.data, "nats"))), append(memory, resident(s.PID()))
		}
	}
	half := len(disk) / 2
	t.Logf("%d wraps; most KiB in the first and second half: disk %d, %d; memory %d, %d", len(disk),
		slices.Max(disk[:half])>>10, slices.Max(disk[half:])>>10, slices.Max(memory[:half])>>10, slices.Max(memory[half:])>>10)
	// The server's blocks of up to 8 MiB are freed whole, so use swings by that much for each stream.
	if most := slices.Max(disk); most > 3*size+24<<20 {
		t.Errorf("the streams take %d bytes of disk", most)
	}
	if early, late := slices.Max(memory[:half]), slices.Max(memory[half:]); late > early+64<<20 {
		t.Errorf("memory grew from %d to %d bytes", early, late)
	}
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

// resident returns a process's resident memory, or 0 where there is no /proc.
func resident(pid int) int64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0
	}
	pages, _ := strconv.ParseInt(strings.Fields(string(text))[1], 10, 64)
	return pages * int64(os.Getpagesize())
}
