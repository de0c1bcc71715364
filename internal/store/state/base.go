package state

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Compact trims the status stream up to about seq. It first stores the state at that place as a
// base, so that a cluster that has not changed for a year is not forgotten with its last event.
func Compact(ctx context.Context, shard streams.Shard, seq uint64) error {
	view, err := Earliest(ctx, shard, query.Selection{})
	if err != nil {
		return err
	}
	if err = view.advance(ctx, shard, seq); errors.Is(err, streams.ErrHole) {
		view, err = Current(ctx, shard, query.Selection{})
	}
	if err != nil {
		return err
	}
	store := checkpoints.Store{Shard: shard}
	base := checkpoints.Checkpoint{Kind: checkpoints.Base, Time: view.time, StatusSeq: view.cursor.Seq, Chain: view.cursor.Chain}
	if err := SaveBase(ctx, shard, base, view.state.Events()); err != nil {
		return err
	}
	status, err := shard.Status().Open(ctx)
	if err == nil {
		err = status.TrimBefore(ctx, base.StatusSeq)
	}
	if err != nil {
		return err
	}
	bases, err := store.List(ctx, checkpoints.Base)
	if err != nil {
		return err
	}
	return store.Delete(ctx, slices.DeleteFunc(bases, func(c checkpoints.Checkpoint) bool { return c.StatusSeq >= base.StatusSeq })...)
}

// SaveBase stores whole state as the base at a place in the status stream.
func SaveBase(ctx context.Context, shard streams.Shard, at checkpoints.Checkpoint, state []events.Event) error {
	data, err := encodeBase(state)
	if err != nil {
		return err
	}
	return checkpoints.Store{Shard: shard}.Save(ctx, at, data)
}

// loadBase returns the oldest base that the stream confirms, or ErrNoState.
func loadBase(ctx context.Context, shard streams.Shard, status streams.Handle, filter query.Selection) (*View, error) {
	store := checkpoints.Store{Shard: shard}
	bases, err := store.List(ctx, checkpoints.Base)
	if err != nil {
		return nil, err
	}
	for _, base := range bases {
		view := &View{state: query.State{}, filter: filter, cursor: events.Cursor{Seq: base.StatusSeq, Chain: base.Chain}, time: base.Time}
		var data []byte
		if err = status.Confirm(ctx, base.Status()); err == nil {
			data, err = store.Load(ctx, base)
		}
		if err == nil {
			err = EachEvent(data, view.apply)
		}
		if !streams.LostPlace(err) && !errors.Is(err, checkpoints.ErrDamaged) {
			return view, err
		}
	}
	return nil, ErrNoState
}

// AppendEvent adds to a run of msgpack events, each after its length as a varint. A base is one such run.
func AppendEvent(run []byte, e events.Event) ([]byte, error) {
	data, err := events.Msgpack.EncodeEvent(e)
	return append(binary.AppendUvarint(run, uint64(len(data))), data...), err
}

func encodeBase(all []events.Event) (run []byte, err error) {
	for i := 0; err == nil && i < len(all); i++ {
		run, err = AppendEvent(run, all[i])
	}
	return run, err
}

// EachEvent reads what AppendEvent wrote.
func EachEvent(data []byte, apply func(events.Event)) error {
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return fmt.Errorf("base is %w", checkpoints.ErrDamaged)
		}
		e, err := events.DecodeEvent(data[n : n+int(size)])
		if err != nil {
			return fmt.Errorf("base is %w: %w", checkpoints.ErrDamaged, err)
		}
		apply(e)
		data = data[n+int(size):]
	}
	return nil
}
