// Package replay folds a shard's log again, from the archive and the stream, beside the hub and without writing anything.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// ErrBreak means that the entries which the archive holds do not lead on to those after them.
var ErrBreak = errors.New("the archive has a break")

func broken(at archive.Header, reason string) error {
	return fmt.Errorf("%w after %s: %s", ErrBreak, at.End.Format(time.RFC3339), reason)
}

// Replay is a stretch of the log, from a snapshot or the very beginning to where the log ended when it was opened.
type Replay struct {
	// From is the snapshot, or the zero Checkpoint.
	From checkpoints.Checkpoint
	// End is the sequence of the last entry, or about that if there is only the archive.
	End uint64
	// Holes counts the places where Each found entries missing from the stream. It goes on past them, as the hub does.
	Holes int
	// Notes say why it starts no earlier.
	Notes []string
	// Tail is the header of the last segment that Each has read through.
	Tail archive.Header

	src      Source
	snapshot []byte
	// begins is the time of the start, and latest that of the last segment read.
	begins, latest time.Time
	// holeEnd is the last entry that Each found missing.
	holeEnd uint64

	// catalog is nil unless the stretch begins in the archive, in that run. Each has read it through reached.
	catalog *archive.Catalog
	run     int
	reached uint64
	// inLog says that Each has gone on from there into the log.
	inLog bool
	// passed, if set, is called after each segment.
	passed func(archive.Header)
}

// Archived reports whether the stretch begins in the archive.
func (r *Replay) Archived() bool { return r.catalog != nil }

// Progress returns how many entries are done once rec is, and how many there are in all.
func (r *Replay) Progress(rec events.Record) (done, total uint64) {
	return rec.Seq - r.From.LogSeq, max(r.End, rec.Seq+1) - r.From.LogSeq
}

// Fold returns a new fold that stands at the start of the stretch.
func (r *Replay) Fold(opts processors.Options) (*processors.Fold, error) {
	if r.snapshot == nil {
		return processors.New(opts), nil
	}
	return restore(r.From, r.snapshot, opts)
}

// Each calls visit with every entry of the stretch, or until it returns false. An entry's Data is valid
// until the next. It goes no further than a break in the archive, or a file that is missing or damaged.
func (r *Replay) Each(ctx context.Context, visit func(events.Record) bool) error {
	if !r.Archived() {
		return r.eachLogged(ctx, r.From.Log(), visit)
	}
	for before := uint64(math.MaxUint64); ; {
		more, err := r.eachArchived(ctx, visit)
		if err != nil || !more {
			return err
		}
		if r.src.offline() {
			return r.catalog.EndsAt(r.Tail.Next)
		}
		if err = r.src.continues(ctx, r.Tail); err == nil {
			r.inLog = true
			at := r.Tail.Log()
			if r.reached > at.Seq {
				at = streams.Mark{Seq: r.reached}
			}
			err = r.eachLogged(ctx, at, func(rec events.Record) bool { r.reached = rec.Seq; return visit(rec) })
		}
		if !errors.Is(err, ErrBreak) && !errors.Is(err, streams.ErrTrimmed) || r.reached == before {
			return err
		}
		before = r.reached // the hub may have archived and trimmed more meanwhile
		if r.catalog, err = archive.List(ctx, r.src.Archive, r.src.Shard.Name); err != nil {
			return err
		}
	}
}

// eachArchived reports whether visit wants more.
func (r *Replay) eachArchived(ctx context.Context, visit func(events.Record) bool) (more bool, err error) {
	for s, err := range r.catalog.After(ctx, r.run, r.reached) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		for rec := range s.After(r.reached) {
			if r.reached = rec.Seq; !visit(rec) {
				return false, nil
			}
		}
		if r.Tail, r.latest = s.Header, s.End; s.Break != "" {
			return false, broken(s.Header, s.Break)
		}
		if r.passed != nil {
			r.passed(s.Header)
		}
	}
	if r.Tail.Next.N == 0 { // the run has a snapshot, and no segment yet
		r.Tail, err = r.catalog.Header(ctx, r.catalog.Segments[len(r.catalog.Segments)-1])
	}
	return true, err
}

func (r *Replay) eachLogged(ctx context.Context, after streams.Mark, visit func(events.Record) bool) error {
	reader := r.src.Shard.Log().ReadAfter(after)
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
