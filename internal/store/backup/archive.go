package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Archived stands in for a backup: it is each shard as it was at the end of an archive.
type Archived struct {
	Ends []replay.End
	// Notes say what could not be used.
	Notes    []string
	settings streams.Settings
}

// OpenArchive folds every shard of an archive to its end, so that nothing is touched unless all can be restored.
func OpenArchive(ctx context.Context, files archive.Reader, settings streams.Settings) (*Archived, error) {
	shards, err := archive.Shards(ctx, files)
	if err != nil {
		return nil, err
	}
	if len(shards) == 0 {
		return nil, errors.New("the archive holds no segment; --archive names the folder or prefix that has shard=NAME in it")
	}
	a := &Archived{settings: settings}
	for _, shard := range shards {
		end, notes, err := replay.ArchiveEnd(ctx, replay.Source{Shard: streams.Shard{Name: shard}, Archive: files})
		if err != nil {
			return nil, fmt.Errorf("shard %s: %w", shard, err)
		}
		a.Ends, a.Notes = append(a.Ends, end), append(a.Notes, notes...)
	}
	return a, nil
}

// Shards returns their names.
func (a *Archived) Shards() (names []string) {
	for _, end := range a.Ends {
		names = append(names, end.Shard)
	}
	return names
}

// RestoreFiles does nothing: an archive holds no keys, and the hub folds its history again.
func (a *Archived) RestoreFiles(string) error { return nil }

// RestoreStreams creates streams that were trimmed up to the end, with the snapshot and the base that stand in for that.
func (a *Archived) RestoreStreams(ctx context.Context, js jetstream.JetStream, replicas int, replace bool) error {
	var inTheWay []string
	for _, name := range a.Shards() {
		shard := streams.Shard{Name: name}
		inTheWay = append(append(inTheWay, shard.Log().Name, shard.Status().Name, shard.Checkpoints().Name), derivedStreams(shard)...)
	}
	err := clearWay(ctx, js, inTheWay, replace)
	for i := 0; err == nil && i < len(a.Ends); i++ {
		end, settings := a.Ends[i], a.settings
		settings.Replicas, settings.Encoding = replicas, end.Encoding
		err = restoreEnd(ctx, streams.Shard{JS: js, Name: end.Shard}, settings, end)
	}
	return err
}

func restoreEnd(ctx context.Context, shard streams.Shard, settings streams.Settings, end replay.End) error {
	if err := shard.CreateRestored(ctx, settings, end.At.LogSeq, end.At.StatusSeq); err != nil {
		return err
	}
	base := checkpoints.Checkpoint{Kind: checkpoints.Base, Time: end.At.Time, StatusSeq: end.At.StatusSeq, Chain: end.At.Chain}
	return errors.Join(checkpoints.Store{Shard: shard}.Save(ctx, end.At, end.Snapshot), state.SaveBase(ctx, shard, base, end.State))
}
