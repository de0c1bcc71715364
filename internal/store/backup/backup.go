// Package backup moves a hub's streams and files into one file, and out of it again.
//
// A backup is a zip file. It holds manifest.json, a JetStream snapshot of each stream under
// streams/, and the hub's keys and SQLite history under files/.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/internal/version"
)

const (
	format       = 1
	manifestName = "manifest.json"
	streamsDir   = "streams/"
	filesDir     = "files/"
)

// Manifest says what a backup holds.
type Manifest struct {
	Format  int           `json:"format"`
	Version string        `json:"version"`
	Time    time.Time     `json:"time"`
	Shards  []string      `json:"shards"`
	Streams []description `json:"streams"`
	Files   []string      `json:"files"`
}

// Write backs up every shard of a running hub. Each part is copied before the one that it follows
// from (history, snapshots, status, log), so that the log accounts for all of them.
func Write(ctx context.Context, js jetstream.JetStream, out io.Writer) (Manifest, error) {
	shards, err := streams.Shards(ctx, js)
	if err != nil {
		return Manifest{}, err
	}
	w := writer{zip.NewWriter(out), js, Manifest{Format: format, Version: version.String(), Time: time.Now().UTC(), Shards: shards}}
	steps := []func(context.Context) error{w.copyFiles, w.copySharedBuckets}
	for _, name := range shards {
		steps = append(steps, func(ctx context.Context) error { return w.copyShard(ctx, streams.Shard{JS: js, Name: name}) })
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return Manifest{}, err
		}
	}
	entry, err := w.create(manifestName, zip.Deflate)
	if err == nil {
		err = json.NewEncoder(entry).Encode(w.manifest)
	}
	return w.manifest, errors.Join(err, w.zip.Close())
}

type writer struct {
	zip      *zip.Writer
	js       jetstream.JetStream
	manifest Manifest
}

func (w *writer) create(name string, method uint16) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: method, Modified: w.manifest.Time}
	header.SetMode(0o600)
	return w.zip.CreateHeader(header)
}

func (w *writer) copyStream(ctx context.Context, name string) error {
	entry, err := w.create(streamsDir+name, zip.Store) // a snapshot is compressed already
	if err != nil {
		return err
	}
	d, err := download(ctx, w.js, name, entry)
	w.manifest.Streams = append(w.manifest.Streams, d)
	return err
}

// copyShard leaves out the lease, and the KV bucket, which the hub builds again.
func (w *writer) copyShard(ctx context.Context, shard streams.Shard) error {
	snapshots, err := checkpoints.Store{Shard: shard}.List(ctx, checkpoints.Snapshot)
	if err != nil {
		return err
	}
	for _, stream := range []streams.Stream{shard.Checkpoints(), shard.Status(), shard.Log()} {
		if err := w.copyStream(ctx, stream.Name); err != nil {
			return err
		}
	}
	log, err := shard.Log().Open(ctx)
	if err != nil {
		return err
	}
	first := log.State.FirstSeq
	if first > 1 && !slices.ContainsFunc(snapshots, func(c checkpoints.Checkpoint) bool { return c.LogSeq+1 >= first }) {
		return fmt.Errorf("the log of shard %s was trimmed faster than it could be copied; try again, or raise --log-size", shard.Name)
	}
	return nil
}

// copySharedBuckets copies the buckets that belong to no shard, such as that of enrolments.
func (w *writer) copySharedBuckets(ctx context.Context) error {
	var names []string
	listing := w.js.StreamNames(ctx)
	for name := range listing.Name() {
		derived := slices.ContainsFunc(derivedStreams(streams.Shard{}), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if strings.HasPrefix(name, "KV_FLEET_") && !derived && name != "KV_"+streams.SessionBucket {
			names = append(names, name)
		}
	}
	err := listing.Err()
	for i := 0; err == nil && i < len(names); i++ {
		err = w.copyStream(ctx, names[i])
	}
	return err
}

func derivedStreams(shard streams.Shard) []string {
	return []string{shard.State().Name, "KV_" + shard.LeaseBucket()}
}

// copyFiles fetches the files of the first hub that answers.
func (w *writer) copyFiles(ctx context.Context) (err error) {
	staging, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	for _, shard := range w.manifest.Shards {
		var staged control.Staged
		if staged, err = control.StageFiles.Ask(staging, w.js.Conn(), shard, control.None{}); errors.Is(err, control.ErrNoHub) {
			continue
		}
		for i := 0; err == nil && i < len(staged.Paths); i++ {
			err = w.copyFile(ctx, shard, control.FilePart{Stage: staged.Stage, Path: staged.Paths[i]})
		}
		if staged.Stage != "" {
			_, _ = control.UnstageFiles.Ask(context.WithoutCancel(ctx), w.js.Conn(), shard, staged.Stage) // the copy expires otherwise
		}
		break
	}
	return err
}

func (w *writer) copyFile(ctx context.Context, shard string, part control.FilePart) error {
	entry, err := w.create(filesDir+part.Path, zip.Deflate)
	if err != nil {
		return err
	}
	w.manifest.Files = append(w.manifest.Files, part.Path)
	for {
		data, err := control.ReadFile.Ask(ctx, w.js.Conn(), shard, part)
		if err == nil {
			_, err = entry.Write(data)
		}
		if err != nil || len(data) == 0 {
			return err
		}
		part.Offset += int64(len(data))
	}
}
