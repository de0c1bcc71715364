package hub

import (
	"cmp"
	"context"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/folder"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// The archive's default bounds. In the data folder it fits into 20 GiB beside the streams and the history.
const (
	defaultArchiveBytes   = 2 << 30
	elsewhereArchiveBytes = 100 << 30
)

// shardArchive is what a hub knows of one shard's past.
type shardArchive struct {
	// store and writer are nil if the hub keeps no archive.
	store  archive.Store
	writer *archive.Writer
	// logged is the oldest time from which the streams alone can replay.
	logged   atomic.Pointer[time.Time]
	backfill atomic.Pointer[control.Backfill]
}

// openArchive returns the store, which is nil if there is to be none, and its bound.
func (c Config) openArchive() (archive.Store, int64, error) {
	own := filepath.Join(c.Data, folder.ArchiveDir)
	if c.Archive == "" || filepath.Clean(c.Archive) == own {
		return archive.Folder(own), cmp.Or(c.ArchiveBytes, defaultArchiveBytes), nil
	}
	store, err := archive.Open(c.Archive)
	return store, cmp.Or(c.ArchiveBytes, elsewhereArchiveBytes), err
}

// openArchive gives each shard a writer. A folder may be this machine's alone, so every hub writes
// its own; a bucket is shared, and left to the hub that holds the lease.
func (h *Hub) openArchive() error {
	store, limit, err := h.cfg.openArchive()
	if store == nil || err != nil {
		return err
	}
	conn, err := h.dial("fleetstream archive") // so that new entries do not queue behind old ones
	if err != nil {
		return err
	}
	_, own := store.(archive.Folder)
	for _, s := range h.shards {
		s.archive.store = store
		s.archive.writer = archive.NewWriter(archive.Config{
			Shard: streams.Shard{JS: conn.JetStream(), Name: s.Name}, Store: store, Log: s.log,
			Age: h.cfg.ArchiveAge, Bytes: limit / int64(len(h.shards)), SegmentAge: min(h.cfg.SegmentAge, h.cfg.LogAge/2),
			Writes: func() bool { return own || s.engine.Progress().Writer },
		})
		s.engine.Archive = s.archive.writer
	}
	return nil
}

func (s *shard) keepArchive(ctx context.Context) {
	if s.archive.writer != nil {
		s.archive.writer.Run(ctx)
	}
}

func (s *shard) serveArchive(ctx context.Context) error {
	if s.archive.store == nil {
		return nil
	}
	return archive.Serve(ctx, s.archive.writer.Shard, s.archive.store)
}

// measureReach looks again whenever the log was trimmed or the snapshots have changed.
func (s *shard) measureReach(ctx context.Context) {
	var seen [2]uint64
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; pause = 2 * time.Second {
		log, err := s.Log().Open(ctx)
		snapshots, snapshotsErr := s.Checkpoints().Open(ctx)
		if now := [2]uint64{log.State.FirstSeq, snapshots.State.LastSeq}; err == nil && snapshotsErr == nil && now != seen {
			from, err := replay.Reach(ctx, s.Shard)
			if s.archive.logged.Store(&from); err == nil {
				seen = now
			}
		}
	}
}

func (a *shardArchive) describe(status *control.Status) {
	if logged := a.logged.Load(); logged != nil {
		status.ReplayFrom = *logged
	}
	if status.Backfill = a.backfill.Load(); a.writer == nil {
		return
	}
	held := a.writer.Status()
	if status.Archive = &held; held.Error == "" && !held.Oldest.IsZero() && (status.ReplayFrom.IsZero() || held.Oldest.Before(status.ReplayFrom)) {
		status.ReplayFrom = held.Oldest
	}
}
