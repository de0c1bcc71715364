package replay

import (
	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// State returns all state at the start of the stretch, as events. None has a cause.
func (r *Replay) State() ([]events.Event, error) {
	fold, err := r.Fold(processors.Options{})
	if err != nil {
		return nil, err
	}
	return Dump(fold, r.src.Shard.Name)
}

// Dump returns all of a fold's state as State does. A fold tells that only on a resync, so it is of no use afterwards.
func Dump(fold *processors.Fold, shard string) ([]events.Event, error) {
	at := fold.Position()
	data, err := events.Msgpack.EncodePayload(&events.Resync{StatusSeq: at.StatusSeq + 1, Rules: at.Rules})
	if err != nil {
		return nil, err
	}
	subject := events.EntrySubject(shard, "", events.EntryResync)
	state := fold.Apply(events.Record{Seq: at.LogSeq + 1, Time: at.Time, Subject: subject, Data: data})[1:] // after the reset itself
	for _, e := range state {
		head := e.Head()
		head.Seq, head.Epoch, head.Cause = at.StatusSeq, at.Epoch, 0
	}
	return state, nil
}
