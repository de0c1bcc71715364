package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
)

// verifyChains is Verify with no status stream. Segments record the chain of the hub's last event, and
// a chain that equals the fresh fold's proves all events before it in its epoch.
func verifyChains(ctx context.Context, src Source, progress func(done, total uint64)) ([]Epoch, []string, error) {
	log, err := OpenStored(ctx, src, 0)
	if err != nil {
		return nil, nil, err
	}
	fold, err := log.Fold(processors.Options{})
	if err != nil {
		return nil, nil, err
	}
	chain, err := log.chain(ctx)
	if err != nil {
		return nil, nil, err
	}
	epochs, proven := []Epoch{{Epoch: fold.Position().Epoch, Rules: fold.Position().Rules}}, chain.Seq
	log.passed = func(h archive.Header) {
		switch e := &epochs[len(epochs)-1]; {
		case h.Chain == "" || e.DiffersAt > 0:
		case chain.Mark == streams.Mark{Seq: h.StatusSeq, Sum: h.Chain}:
			e.Equal, proven = e.Equal+chain.Seq-proven, chain.Seq
		default:
			e.DiffersAt, e.Difference = proven+1, fmt.Sprintf("it or a later one up to %d does not give the chain that the hub stored", h.StatusSeq)
		}
	}
	var failed error
	err = log.Each(ctx, func(rec events.Record) bool {
		progress(log.Progress(rec))
		for _, e := range fold.Apply(rec) {
			if reset, ok := e.(*events.ResetEvent); ok {
				at := fold.Position()
				epochs[len(epochs)-1].EndedBy = reset.Reason
				epochs, proven = append(epochs, Epoch{Epoch: at.Epoch, Rules: at.Rules}), at.Fence
			}
			failed = errors.Join(failed, chain.add(e))
		}
		return failed == nil
	})
	return epochs, log.Notes, errors.Join(err, failed)
}

// chain is the last event of a fold, as the hub would store it.
type chain struct {
	streams.Mark
	encoding events.Encoding
}

// chain returns that at the start of an archived stretch.
func (r *Replay) chain(ctx context.Context) (*chain, error) {
	var h archive.Header
	err := errors.New("the archive holds no segment")
	for _, at := range slices.Backward(r.catalog.Segments) { // any whole one of the run tells the encoding
		if at.Run > r.run {
			continue
		}
		if h, err = r.catalog.Header(ctx, at); !archive.IsFault(err) {
			break
		}
	}
	return &chain{r.From.Status(), h.Encoding}, err
}

func (c *chain) add(e events.Event) error {
	out, err := streams.Chain(c.Sum, e, c.encoding)
	c.Mark = out.Mark
	return err
}
