package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
)

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name   string
		is     situation
		want   action
		reason string
	}{
		{"all is well", situation{agrees: true, agreed: true, caughtUp: true, leading: true}, carryOn, ""},
		{"unread entries may explain it", situation{agreed: true, leading: true}, carryOn, ""},
		{"a fold doubts itself first", situation{agreed: true, caughtUp: true, leading: true}, recoverAgain, ""},
		{"so does a standby's", situation{agreed: true, caughtUp: true}, recoverAgain, ""},
		{"a fresh fold blames the stream", situation{caughtUp: true, leading: true}, resync, "the status stream differs from the log"},
		{"a standby leaves that to the writer", situation{caughtUp: true}, carryOn, ""},
		{"but not for ever", situation{caughtUp: true, recovered: time.Minute}, recoverAgain, ""},
		{"a writer finishes a fence", situation{agreed: true, atFence: true, caughtUp: true, leading: true}, resync, "a fence was left unfinished"},
		{"a standby does not", situation{agreed: true, atFence: true, caughtUp: true, recovered: time.Hour}, carryOn, ""},
		{"a writer has a reason", situation{agrees: true, caughtUp: true, leading: true, resyncReason: "a hole"}, resync, "a hole"},
		{"a standby has one", situation{agrees: true, caughtUp: true, resyncReason: "a hole"}, carryOn, ""},
		{"an upgrade needs no lease", situation{agreed: true, caughtUp: true, logRules: 1, ownRules: 2}, resync, "the rules went from 1 to 2"},
		{"but the whole log", situation{agrees: true, logRules: 1, ownRules: 2}, carryOn, ""},
	} {
		if got, reason := decide(c.is); got != c.want || reason != c.reason {
			t.Errorf("%s: got %d %q, want %d %q", c.name, got, reason, c.want, c.reason)
		}
	}
}

// snapshotsAt returns snapshots at log sequences, each taken that many seconds into 1970.
func TestTheLogWaitsForTheArchiveUntilItIsNearlyFull(t *testing.T) {
	for _, test := range []struct {
		archived uint64
		bytes    int64
		want     int
	}{{300, 80, 2}, {299, 80, 1}, {199, 80, -1}, {0, 89, -1}, {200, 95, 1}, {199, 90, 2}} {
		if got := archivedCut(snapshotsAt(100, 200, 300, 400), 2, usage{first: 100, bytes: test.bytes, limit: 100}, test.archived); got != test.want {
			t.Errorf("%+v: cuts at %d", test, got)
		}
	}
}

func snapshotsAt(seqs ...uint64) (list []checkpoints.Checkpoint) {
	for _, seq := range seqs {
		list = append(list, checkpoints.Checkpoint{LogSeq: seq, Time: time.Unix(int64(seq), 0)})
	}
	return list
}

func TestLogCut(t *testing.T) {
	spread := snapshotsAt(100, 200, 300, 900)
	for _, c := range []struct {
		name      string
		snapshots []checkpoints.Checkpoint
		first     uint64
		percent   int64
		expired   int64
		want      int
	}{
		{"there is room", spread, 1, 79, 0, -1},
		{"the first snapshot that frees enough", spread, 1, 85, 0, 1},
		{"no snapshot, no cut", nil, 1, 100, 5000, -1},
		{"the newest is spared", snapshotsAt(900), 1, 94, 0, -1},
		{"unless the log is all but full", snapshotsAt(900), 1, 95, 0, 0},
		{"the last that is past the age", spread, 1, 10, 250, 1},
		{"age never takes the newest", spread, 1, 10, 5000, 2},
		{"it is cut there already", spread, 200, 10, 250, -1},
	} {
		log := usage{first: c.first, messages: 1000, bytes: c.percent, limit: 100}
		if got := logCut(c.snapshots, log, time.Unix(c.expired, 0)); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestStatusCut(t *testing.T) {
	const small, large = 1 << 20, 1 << 30
	for _, c := range []struct {
		name          string
		bytes, limit  int64
		refused       bool
		expired, want uint64
	}{
		{"there is room", large / 2, large, false, 0, 0},
		{"down to seven tenths", large, large, false, 0, 310},
		{"by age", large / 2, large, false, 500, 500},
		{"the further of the two", large, large, false, 200, 310},
		{"nothing before the first", large / 2, large, false, 10, 0},
		{"a small stream that refused a write", small / 2, small, true, 0, 260},
		{"a large one has room by now", large / 2, large, true, 0, 0},
	} {
		if got := statusCut(usage{first: 10, messages: 1000, bytes: c.bytes, limit: c.limit}, c.refused, c.expired); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestTheOldestAndTheNewestTwoSnapshotsAreSpared(t *testing.T) {
	if got := mostRedundant(snapshotsAt(1, 500, 800, 810, 1000, 1001, 1002)); got != 4 {
		t.Errorf("got %d, want 4", got)
	}
}

func TestLargeSnapshotsAreFewer(t *testing.T) {
	for size, want := range map[int64]int{1: 12, 50: 8, 300: 3} {
		all := snapshotsAt(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
		for i := range all {
			all[i].Bytes = size
		}
		if got := len(all) - len(surplus(all, 1000)); got != want {
			t.Errorf("of those that take %d in 1000, %d stay; want %d", size, got, want)
		}
	}
}

func TestStartingPoints(t *testing.T) {
	at := func(seq uint64, inLog, inStatus bool) place { return place{snapshotsAt(seq)[0], inLog, inStatus} }
	abandoned, afterLoss := at(900, false, true), at(300, true, false)
	abandoned.Time, afterLoss.Losses = time.Unix(1, 0), 1
	for _, c := range []struct {
		name      string
		places    []place
		untrimmed bool
		holeEnd   uint64
		want      string
	}{
		{"newest first", []place{at(100, true, true), at(200, true, true)}, true, 0, "[200 100]"},
		{"lost events are written again", []place{at(100, true, true), at(200, true, false)}, false, 0, "[100 200]"},
		{"from the beginning if need be", []place{at(200, true, false)}, true, 0, "[]"},
		{"but not across a hole", []place{at(100, true, true), at(200, true, false)}, true, 150, "[200 100]"},
		{"nor across a lost tail", []place{at(100, true, true), afterLoss}, true, 0, "[300 100]"},
		{"a lost tail is in a snapshot", []place{at(100, true, true), at(200, false, true), at(300, false, false)}, true, 0, "[300 200 100]"},
		{"unless the shard went on without it", []place{at(100, true, true), abandoned}, true, 0, "[100]"},
	} {
		var got []uint64
		for _, p := range startingPoints(c.places, c.untrimmed, c.holeEnd) {
			got = append(got, p.LogSeq)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}
