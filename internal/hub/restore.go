package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/folder"
)

// Restorable is a backup, or the end of an archive.
type Restorable interface {
	RestoreFiles(dir string) error
	RestoreStreams(ctx context.Context, js jetstream.JetStream, replicas int, replace bool) error
}

// Restore fills a data folder with some shards, and the streams of cfg.NATS if that is set. With
// replace, it moves what the folder held into a subfolder, which it returns.
func Restore(ctx context.Context, cfg Config, from Restorable, shards []string, replace bool) (replaced string, err error) {
	lock, err := folder.Claim(cfg.Data)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	old, err := folder.Contents(cfg.Data)
	if err != nil {
		return "", err
	}
	if len(old) > 0 && !replace {
		return "", fmt.Errorf("the folder %s already holds data, such as %s; give --data a new folder, or --force to move all of it aside", cfg.Data, old[0])
	}
	// All is unpacked aside first, so that a failure leaves the folder as it was.
	aside := cfg
	aside.Data = filepath.Join(cfg.Data, folder.RestoringDir)
	defer os.RemoveAll(aside.Data)
	if err := unpack(ctx, aside, from, shards, replace); err != nil {
		return "", err
	}
	if len(old) > 0 {
		replaced = filepath.Join(cfg.Data, folder.ReplacedPrefix+time.Now().UTC().Format("20060102T150405Z"))
		if err := folder.Move(cfg.Data, replaced); err != nil {
			return "", err
		}
	}
	return replaced, folder.Move(aside.Data, cfg.Data)
}

func unpack(ctx context.Context, cfg Config, from Restorable, shards []string, replace bool) error {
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
	for _, shard := range shards {
		if _, err := control.GetStatus.Ask(ctx, c.JetStream().Conn(), shard, control.None{}); err == nil {
			return fmt.Errorf("a hub is serving shard %s; stop every hub first", shard)
		}
	}
	return from.RestoreStreams(ctx, c.JetStream(), cfg.Streams.Replicas, replace)
}
