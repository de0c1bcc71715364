package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Backup is an opened backup file.
type Backup struct {
	Manifest
	*zip.ReadCloser
}

// Open reads a backup through once, so that a damaged one is refused before anything is touched.
func Open(path string) (*Backup, error) {
	file, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fmt.Errorf("%s is not a fleetstream backup, or is cut short", path)
	}
	if err != nil {
		return nil, err
	}
	b := &Backup{ReadCloser: file}
	if err := b.check(); err != nil {
		return nil, errors.Join(fmt.Errorf("read backup %s: %w", path, err), file.Close())
	}
	return b, nil
}

func (b *Backup) check() error {
	manifest, err := fs.ReadFile(b, manifestName)
	if err == nil {
		err = json.Unmarshal(manifest, &b.Manifest)
	}
	if err != nil {
		return err
	}
	if b.Format > format {
		return fmt.Errorf("it has format %d, and this release reads %d; upgrade fleetstream", b.Format, format)
	}
	var parts []string
	for _, d := range b.Streams {
		parts = append(parts, streamsDir+d.Config.Name)
	}
	for _, path := range b.Files {
		parts = append(parts, filesDir+path) // Open refuses a path that leads elsewhere
	}
	for _, part := range parts {
		if err := b.with(part, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }); err != nil {
			return fmt.Errorf("%s is damaged: %w", part, err)
		}
	}
	return nil
}

func (b *Backup) with(name string, use func(io.Reader) error) error {
	part, err := b.Open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	return use(part)
}

// RestoreStreams creates the backup's streams. It fails if one exists, unless it may replace them.
func (b *Backup) RestoreStreams(ctx context.Context, js jetstream.JetStream, replicas int, replace bool) error {
	var inTheWay []string
	for _, d := range b.Streams {
		inTheWay = append(inTheWay, d.Config.Name)
	}
	for _, name := range b.Shards {
		inTheWay = append(inTheWay, derivedStreams(streams.Shard{Name: name})...)
	}
	if err := clearWay(ctx, js, inTheWay, replace); err != nil {
		return err
	}
	for _, d := range b.Streams {
		d.Config.Replicas, d.Config.Compression = replicas, jetstream.NoCompression // a hub turns it on where it is safe
		streams.MarkRestored(&d.Config)
		if err := b.with(streamsDir+d.Config.Name, func(r io.Reader) error { return upload(ctx, js, d, r) }); err != nil {
			return err
		}
	}
	return nil
}

// clearWay fails if one of some streams exists, unless it may delete them.
func clearWay(ctx context.Context, js jetstream.JetStream, inTheWay []string, replace bool) error {
	for _, name := range inTheWay {
		_, err := js.Stream(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound):
			continue
		case err == nil && replace:
			err = deleteStream(ctx, js, name)
		case err == nil:
			err = fmt.Errorf("stream %s already holds data; --force replaces it", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RestoreFiles writes the hub's files into a new folder.
func (b *Backup) RestoreFiles(dir string) error {
	for _, path := range b.Files {
		target := filepath.Join(dir, filepath.FromSlash(path))
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		err = b.with(filesDir+path, func(r io.Reader) error { _, err := io.Copy(file, r); return err })
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
