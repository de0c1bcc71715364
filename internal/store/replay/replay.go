// Package replay folds a shard's log again, beside the hub and without writing anything.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// Replay is a stretch of the log, from a snapshot or the very beginning to where the log ended when it was opened.
type Replay struct {
	// From is the snapshot, or the zero Checkpoint.
	From checkpoints.Checkpoint
	// End is the sequence of the last entry.
	End uint64
	// Holes counts the places where Each found entries missing. It goes on past them, as the hub does.
	Holes int

	shard    streams.Shard
	snapshot []byte
	// holeEnd is the last entry that Each found missing.
	holeEnd uint64
}

// Open starts from the newest snapshot taken at or before since, or else from as far back as the log allows.
func Open(ctx context.Context, shard streams.Shard, since time.Time) (*Replay, error) {
	return open(ctx, shard, func(snapshots []checkpoints.Checkpoint) []checkpoints.Checkpoint { return candidates(snapshots, since) })
}

// OpenStored starts from the earliest place from which a fold gives the events that the hub stored.
func OpenStored(ctx context.Context, shard streams.Shard) (*Replay, error) {
	return open(ctx, shard, sinceUpgrade)
}

// open starts from the first usable place that choose returns.
func open(ctx context.Context, shard streams.Shard, choose func(snapshots []checkpoints.Checkpoint) []checkpoints.Checkpoint) (*Replay, error) {
	store := checkpoints.Store{Shard: shard}
	snapshots, err := store.List(ctx, checkpoints.Snapshot)
	if err != nil {
		return nil, err
	}
	log, err := shard.Log().Open(ctx)
	if err != nil {
		return nil, err
	}
	r := &Replay{shard: shard, End: log.State.LastSeq}
	losses := checkpoints.Losses(snapshots)
	for _, r.From = range choose(checkpoints.SinceLoss(snapshots)) {
		if r.From.Losses < losses {
			continue // the very beginning
		}
		if err = log.Confirm(ctx, r.From.Log()); err == nil && r.From.LogSeq > 0 {
			r.snapshot, err = store.Load(ctx, r.From)
		}
		if !streams.LostPlace(err) && !errors.Is(err, checkpoints.ErrDamaged) {
			return r, err
		}
	}
	return nil, fmt.Errorf("no snapshot covers the trimmed part of the log: %w", err)
}

// candidates puts the places to start from in order of preference.
func candidates(snapshots []checkpoints.Checkpoint, since time.Time) []checkpoints.Checkpoint {
	later := slices.IndexFunc(snapshots, func(c checkpoints.Checkpoint) bool { return c.Time.After(since) })
	if later < 0 {
		later = len(snapshots)
	}
	slices.Reverse(snapshots[:later])
	return slices.Insert(snapshots, later, checkpoints.Checkpoint{})
}

// sinceUpgrade prefers the earliest place from which today's rules give what the hub stored. After an
// upgrade that is the new release's first snapshot, since its fold began with what the old rules made.
func sinceUpgrade(snapshots []checkpoints.Checkpoint) []checkpoints.Checkpoint {
	for i, at := range slices.Backward(snapshots) {
		if at.Rules < processors.Rules {
			return append(slices.Clone(snapshots[i+1:]), at)
		}
	}
	return candidates(snapshots, time.Time{})
}

// after prefers the earliest snapshot that accounts for an entry.
func after(seq uint64) func([]checkpoints.Checkpoint) []checkpoints.Checkpoint {
	return func(snapshots []checkpoints.Checkpoint) []checkpoints.Checkpoint {
		return append(slices.DeleteFunc(slices.Clone(snapshots), func(c checkpoints.Checkpoint) bool { return c.LogSeq < seq }), sinceUpgrade(snapshots)...)
	}
}

// Fold returns a new fold that stands at the start of the stretch.
func (r *Replay) Fold(opts processors.Options) (*processors.Fold, error) {
	if r.snapshot == nil {
		return processors.New(opts), nil
	}
	return restore(r.From, r.snapshot, opts)
}

// Each calls visit with every entry of the stretch, or until it returns false.
func (r *Replay) Each(ctx context.Context, visit func(events.Record) bool) error {
	reader := r.shard.Log().ReadAfter(r.From.Log())
	defer reader.Close()
	for {
		err := reader.Through(ctx, r.End, func(m streams.Message) bool { return visit(m.Record()) })
		if !errors.Is(err, streams.ErrHole) {
			return err
		}
		r.Holes, r.holeEnd = r.Holes+1, reader.Mark().Seq
	}
}

// Restore returns the fold in a listed snapshot, or checkpoints.ErrDamaged.
func Restore(ctx context.Context, shard streams.Shard, snapshot checkpoints.Checkpoint, opts processors.Options) (*processors.Fold, error) {
	data, err := checkpoints.Store{Shard: shard}.Load(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return restore(snapshot, data, opts)
}

func restore(snapshot checkpoints.Checkpoint, data []byte, opts processors.Options) (*processors.Fold, error) {
	fold, err := processors.Restore(data, opts)
	if errors.Is(err, processors.ErrNewerSnapshot) {
		return nil, fmt.Errorf("%s was %w", snapshot.Name(), checkpoints.ErrNewer)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %w: %w", snapshot.Name(), checkpoints.ErrDamaged, err)
	}
	return fold, nil
}
