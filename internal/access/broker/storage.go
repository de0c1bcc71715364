package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/folder"
)

// leastRoom is what the disk must take before the streams are opened again.
const leastRoom = 4 << 20

// Failure returns why the streams take no writes, or nil.
func (b *Broker) Failure() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// KeepStorage works until ctx ends. After one failed write, as on a full disk, the server refuses all
// others to that stream for good. So this opens the streams again as soon as the disk takes writes.
// It does the same without any block that has become damaged.
func (b *Broker) KeepStorage(ctx context.Context) error {
	config := *b.server.JetStreamConfig()
	config.StoreDir = b.cfg.Dir
	for scrubAt := retry.Seldom(time.Now()); retry.Sleep(ctx, time.Second) == nil; {
		if began := time.Now(); began.After(scrubAt) {
			if len(b.damagedBlocks(1)) > 0 {
				b.reopen(config)
			}
			scrubAt = retry.Seldom(began)
		}
		stuck := b.failedWrite()
		failure := stuck
		if free := folder.Free(b.cfg.Dir); stuck == nil && free > 0 && free < leastRoom/4 {
			failure = syscall.ENOSPC // batches fail already, without a mark on their streams
		}
		if failure == nil {
			b.failure.Store(nil)
			continue
		}
		if b.failure.Swap(&failure) == nil {
			b.cfg.Log.Error().Err(failure).Msg("the data folder takes no writes; free room on its disk, and the hub goes on by itself")
		}
		if stuck == nil || tryDisk(b.cfg.Dir) != nil {
			continue
		}
		b.cfg.Log.Warn().Msg("the data folder takes writes again; opening the streams")
		b.reopen(config)
	}
	return nil
}

func (b *Broker) failedWrite() error {
	if !b.server.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	if err := b.log.stuck.Load(); err != nil {
		return *err
	}
	return nil
}

func (b *Broker) reopen(config server.JetStreamConfig) {
	err := b.server.ShutdownJetStream()
	if err == nil {
		b.log.stuck.Store(nil)
		err = errors.Join(b.setDamageAside(), b.server.EnableJetStream(&config))
	}
	if err == nil && b.cfg.Operator != "" {
		err = b.server.GlobalAccount().EnableJetStream(nil, nil)
	}
	if err != nil {
		b.cfg.Log.Error().Err(err).Msg("cannot open the streams")
	}
}

// tryDisk writes a file, since free bytes say nothing of quotas, inodes or a failing disk.
func tryDisk(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "trial"))
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, leastRoom)
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}
