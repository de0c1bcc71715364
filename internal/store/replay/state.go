package replay

import (
	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// State returns all state at the start of the stretch, as the events of a reset. A fold tells its
// whole state only on a resync, so it gives one to a fold that it then throws away.
func (r *Replay) State() ([]events.Event, error) {
	fold, err := r.Fold(processors.Options{})
	if err != nil {
		return nil, err
	}
	at := fold.Position()
	data, err := events.Msgpack.EncodePayload(&events.Resync{StatusSeq: at.StatusSeq + 1, Rules: at.Rules})
	if err != nil {
		return nil, err
	}
	subject := events.EntrySubject(r.shard.Name, "", events.EntryResync)
	return fold.Apply(events.Record{Seq: at.LogSeq + 1, Time: at.Time, Subject: subject, Data: data}), nil
}
