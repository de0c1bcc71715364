package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/backup"
)

const (
	restoringDir   = "restoring"
	replacedPrefix = "replaced-"
)

// Restore fills a data folder from a backup, and the streams of cfg.NATS if that is set. With
// replace, it moves what the folder held into a subfolder, which it returns.
func Restore(ctx context.Context, cfg Config, from *backup.Backup, replace bool) (replaced string, err error) {
	lock, err := claimFolder(cfg.Data)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	old, err := contents(cfg.Data)
	if err != nil {
		return "", err
	}
	if len(old) > 0 && !replace {
		return "", fmt.Errorf("the folder %s already holds data, such as %s; give --data a new folder, or --force to move all of it aside", cfg.Data, old[0])
	}
	// All is unpacked aside first, so that a failure leaves the folder as it was.
	aside := cfg
	aside.Data = filepath.Join(cfg.Data, restoringDir)
	defer os.RemoveAll(aside.Data)
	if err := unpack(ctx, aside, from, replace); err != nil {
		return "", err
	}
	if len(old) > 0 {
		replaced = filepath.Join(cfg.Data, replacedPrefix+time.Now().UTC().Format("20060102T150405Z"))
		if err := moveContents(cfg.Data, replaced); err != nil {
			return "", err
		}
	}
	return replaced, moveContents(aside.Data, cfg.Data)
}

func unpack(ctx context.Context, cfg Config, from *backup.Backup, replace bool) error {
	if err := errors.Join(os.RemoveAll(cfg.Data), os.MkdirAll(cfg.Data, 0o700), from.RestoreFiles(cfg.Data)); err != nil {
		return err
	}
	if cfg.embedded() {
		return offline(cfg, func(js jetstream.JetStream) error { return from.RestoreStreams(ctx, js, 1, false) })
	}
	c, err := client.Connect(cfg.NATS)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, shard := range from.Shards {
		if _, err := control.GetStatus.Ask(ctx, c.JetStream().Conn(), shard, control.None{}); err == nil {
			return fmt.Errorf("a hub is serving shard %s; stop every hub first", shard)
		}
	}
	return from.RestoreStreams(ctx, c.JetStream(), cfg.Streams.Replicas, replace)
}

// contents lists what a data folder holds, apart from its bookkeeping.
func contents(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains([]string{lockFile, formatFile, restoringDir, "lost+found"}, name) && !strings.HasPrefix(name, replacedPrefix) {
			names = append(names, name)
		}
	}
	return names, err
}

func moveContents(from, to string) error {
	names, err := contents(from)
	if err == nil {
		err = os.MkdirAll(to, 0o700)
	}
	for i := 0; err == nil && i < len(names); i++ {
		err = os.Rename(filepath.Join(from, names[i]), filepath.Join(to, names[i]))
	}
	return err
}

// announceRestore resyncs a restored shard. It first lets the engine catch up, so that the gap
// since the backup is written: a resync drops what is not.
func (s *shard) announceRestore(ctx context.Context) error {
	status, err := s.Status().Open(ctx)
	if err != nil || !status.Restored() {
		return err
	}
	log, err := s.Log().Open(ctx)
	for err == nil && s.engine.Progress().SettledSeq <= log.State.LastSeq {
		err = retry.Sleep(ctx, 20*time.Millisecond)
	}
	resyncs := s.engine.Progress().Resyncs
	s.engine.Resync("the shard was restored from a backup")
	for err == nil && s.engine.Progress().Resyncs == resyncs {
		err = retry.Sleep(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return err
	}
	return status.ClearRestored(ctx)
}
