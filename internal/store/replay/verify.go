package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// Epoch is what verification found in one epoch of the status stream.
type Epoch struct {
	Epoch uint64 `json:"epoch"`
	Rules int    `json:"rules"`
	// Equal counts the stored events that equal the fresh fold's, byte for byte and in their chain.
	Equal uint64 `json:"equal"`
	// DiffersAt is the sequence of the first event that does not, or 0.
	DiffersAt  uint64 `json:"differsAt,omitempty"`
	Difference string `json:"difference,omitempty"`
	// EndedBy is the reason of the resync that replaced this epoch's state. The last epoch has none.
	EndedBy string `json:"endedBy,omitempty"`
}

// The reasons of the resyncs after which the hub lacks entries that the archive may hold.
const (
	ReasonHole      = "the log has a hole"
	ReasonUncovered = "no snapshot covers the trimmed part of the log"
)

// Verify compares a fresh fold with the stored events, epoch by epoch since the rules last changed.
// It passes over what was trimmed from the status stream or lies before a break in the archive, and over
// a hole in the log that a snapshot covers. It calls progress with entries done and in all.
func Verify(ctx context.Context, src Source, progress func(done, total uint64)) (epochs []Epoch, notes []string, err error) {
	if src.offline() {
		return verifyChains(ctx, src, progress)
	}
	// The status stream is opened first, so that the log holds the cause of every event in it.
	status, err := src.Shard.Status().Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	log, err := OpenStored(ctx, src, status.State.FirstSeq)
	if err != nil {
		return nil, nil, err
	}
	epochs, err = verify(ctx, status, log, progress)
	switch lost := func(e Epoch) bool { return e.EndedBy == ReasonHole || e.EndedBy == ReasonUncovered }; {
	case err != nil || epochs[len(epochs)-1].DiffersAt == 0:
	case log.Archived() && (log.Holes > 0 || slices.ContainsFunc(epochs, lost)):
		epochs, notes, err = Verify(ctx, Source{Shard: src.Shard}, progress)
		return epochs, append(notes, "the log has lost entries, so this leaves the archive out"), err
	case log.Holes > 0:
		if log, err = src.fromLog(ctx, after(log.holeEnd)); err != nil {
			return nil, nil, err
		}
		epochs, err = verify(ctx, status, log, progress)
	}
	return epochs, log.Notes, err
}

func verify(ctx context.Context, status streams.Handle, log *Replay, progress func(done, total uint64)) ([]Epoch, error) {
	fold, err := log.Fold(processors.Options{})
	if err != nil {
		return nil, err
	}
	v := &verifier{shard: log.src.Shard, status: status, made: log.From.Status()}
	defer v.seek(0)
	v.begin(fold.Position(), log.From.StatusSeq)
	var failed error
	err = log.Each(ctx, func(rec events.Record) bool {
		progress(log.Progress(rec))
		for _, e := range fold.Apply(rec) {
			if failed = v.take(ctx, e, fold.Position()); failed != nil {
				return false
			}
		}
		return true
	})
	if err = errors.Join(err, failed); err == nil {
		err = v.end(ctx, status.State.LastSeq)
	}
	return v.epochs, err
}

type verifier struct {
	shard  streams.Shard
	status streams.Handle
	epochs []Epoch
	// made is the fresh fold's last event.
	made streams.Mark
	// done says that there is nothing more to compare in this epoch.
	done bool

	reader *streams.Reader
	stored []streams.Message
}

func (v *verifier) current() *Epoch { return &v.epochs[len(v.epochs)-1] }

func (v *verifier) begin(at processors.Position, after uint64) {
	if len(v.epochs) > 0 && v.current().Rules != at.Rules {
		v.epochs = nil
	}
	v.epochs = append(v.epochs, Epoch{Epoch: at.Epoch, Rules: at.Rules})
	v.made.Seq, v.done = after, false
	v.seek(max(after+1, v.status.State.FirstSeq))
}

// seek moves to a stored event, or with 0 only closes the reader.
func (v *verifier) seek(seq uint64) {
	if v.reader != nil {
		v.reader.Close()
	}
	v.reader, v.stored = nil, nil
	if seq > 0 {
		v.reader = v.shard.Status().ReadAfter(streams.Mark{Seq: seq - 1})
	}
}

func (v *verifier) take(ctx context.Context, e events.Event, at processors.Position) error {
	if reset, ok := e.(*events.ResetEvent); ok {
		if err := v.end(ctx, min(at.Fence, v.status.State.LastSeq)); err != nil {
			return err
		}
		v.current().EndedBy = reset.Reason
		v.begin(at, at.Fence)
	}
	out, err := streams.Chain(v.made.Sum, e, v.status.Encoding())
	if v.made = out.Mark; err != nil {
		return err
	}
	if v.done || out.Seq < v.status.State.FirstSeq || out.Seq > v.status.State.LastSeq {
		return nil
	}
	return v.compare(ctx, out.Seq, func(stored streams.Message) string {
		switch {
		case !bytes.Equal(stored.Data, out.Data):
			return fmt.Sprintf("stored %s, but the log gives %s", show(stored.Data), show(out.Data))
		case stored.Chain != out.Sum:
			return "its chain shows that an earlier event differs"
		}
		v.current().Equal++
		return ""
	})
}

// end checks that, up to last, the stream holds no more of this epoch than the fold has made.
func (v *verifier) end(ctx context.Context, last uint64) error {
	next := max(v.made.Seq+1, v.status.State.FirstSeq)
	if v.done || next > last {
		return nil
	}
	return v.compare(ctx, next, func(stored streams.Message) string {
		return fmt.Sprintf("stored %s, but the log gives no such event", show(stored.Data))
	})
}

// compare reads the next stored event, which should be seq, and records how it differs.
func (v *verifier) compare(ctx context.Context, seq uint64, difference func(streams.Message) string) error {
	var retrier streams.Retrier
	for len(v.stored) == 0 {
		var err error
		v.stored, err = v.reader.Next(ctx, time.Second)
		if errors.Is(err, streams.ErrHole) || err == nil && len(v.stored) == 0 && v.reader.CaughtUp() {
			v.differs(seq, "it is missing from the stream")
			return nil
		}
		if err := retrier.Pause(ctx, err); err != nil {
			return err
		}
	}
	stored := v.stored[0]
	v.stored = v.stored[1:]
	if stored.Subject == v.shard.ShardSubject(events.TypeFence) {
		v.done = true
	} else if how := difference(stored); how != "" {
		v.differs(seq, how)
	}
	return nil
}

func (v *verifier) differs(seq uint64, how string) {
	v.current().DiffersAt, v.current().Difference, v.done = seq, how, true
}

func show(data []byte) string {
	if e, err := events.DecodeEvent(data); err == nil {
		data, _ = events.JSON.EncodeEvent(e)
	}
	return fmt.Sprintf("%#.600q", data)
}
