package replay

import (
	"context"
	"errors"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/processors"
)

// End is a shard as it was at the end of its archive.
type End struct {
	Shard    string
	Encoding events.Encoding
	// At describes Snapshot, and State is the same as events.
	At       checkpoints.Checkpoint
	Snapshot []byte
	State    []events.Event
}

// ArchiveEnd folds a shard's archive from its newest whole snapshot, as far as that leads. The notes
// say what it could not use.
func ArchiveEnd(ctx context.Context, src Source) (end End, notes []string, err error) {
	log, err := Open(ctx, src, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	if err != nil {
		return end, nil, err
	}
	fold, err := log.Fold(processors.Options{})
	if err != nil {
		return end, nil, err
	}
	chain, err := log.chain(ctx)
	if err != nil {
		return end, nil, err
	}
	var failed error
	err = log.Each(ctx, func(rec events.Record) bool {
		for _, e := range fold.Apply(rec) {
			failed = errors.Join(failed, chain.add(e))
		}
		return failed == nil
	})
	if notes = log.Notes; errors.Is(err, ErrBreak) || archive.IsFault(err) {
		notes, err = append(notes, err.Error()+"; this goes no further"), nil
	}
	for _, missing := range log.catalog.Missing() {
		notes = append(notes, missing.Error()+", and so is that part of history")
	}
	at := fold.Position()
	end = End{Shard: src.Shard.Name, Encoding: chain.encoding, At: checkpoints.Checkpoint{
		Kind: checkpoints.Snapshot, Rules: processors.Rules, Time: at.Time, Losses: log.From.Losses, LogSeq: at.LogSeq, StatusSeq: chain.Seq, Chain: chain.Sum,
	}}
	if at.Rules < processors.Rules {
		end.At.Rules = log.From.Rules // the hub has yet to resync
	}
	if err = errors.Join(err, failed); err == nil {
		end.Snapshot, err = fold.Snapshot()
	}
	if err == nil {
		end.State, err = Dump(fold, src.Shard.Name)
	}
	return end, notes, err
}
