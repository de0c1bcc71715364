package replay

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Reach returns the oldest time from which the streams alone can replay.
func Reach(ctx context.Context, shard streams.Shard) (time.Time, error) {
	snapshots, err := checkpoints.Store{Shard: shard}.List(ctx, checkpoints.Snapshot)
	if err != nil {
		return time.Time{}, err
	}
	log, err := shard.Log().Open(ctx)
	if err != nil || log.State.FirstSeq <= 1 && checkpoints.Losses(snapshots) == 0 {
		return log.State.FirstTime, err
	}
	for _, c := range checkpoints.SinceLoss(snapshots) {
		if err := log.Confirm(ctx, c.Log()); !streams.LostPlace(err) {
			return c.Time, err
		}
	}
	return time.Time{}, errUncovered
}

// CheckedReach reads an archive's files, and returns the oldest snapshot from which whole ones lead into the log.
func CheckedReach(ctx context.Context, src Source) (from archive.Snapshot, ok bool, err error) {
	c, err := archive.List(ctx, src.Archive, src.Shard.Name)
	if err != nil || len(c.Snapshots) == 0 {
		return from, false, err
	}
	run, err := src.lastRun(ctx, c)
	if err != nil || len(run) == 0 {
		return from, false, err
	}
	damaged := map[string]error{}
	for _, file := range c.Files() {
		if err := c.Check(ctx, file); archive.IsFault(err) {
			damaged[file.Name] = err
		} else if err != nil {
			return from, false, err
		}
	}
	from, ok = c.Reach(run[0].Run, damaged)
	return from, ok, nil
}
