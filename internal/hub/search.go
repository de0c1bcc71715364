package hub

import (
	"context"
	"errors"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// searchPageBytes leaves room in a message for the event that passes it, and for base64.
const searchPageBytes = 512 << 10

func (s *shard) search(ctx context.Context, r control.SearchRequest) (found control.Matches, err error) {
	if r.After == (control.Place{}) {
		if err := s.awaitHistory(ctx); err != nil {
			return found, err
		}
	}
	q := sqlstore.StateQuery{Type: events.EventType(r.Type), After: sqlstore.Position(r.After), Selection: query.Selection{AtFault: r.AtFault, Address: r.Address}}
	err = s.hub.db.Read(ctx, s.Name, func(v *sqlstore.View) (err error) {
		found.Seq = v.Extent().Cursor.Seq
		for e := range v.Latest(q) {
			if found.Events, err = state.AppendEvent(found.Events, e); err != nil || len(found.Events) > searchPageBytes {
				found.Next = control.Place(sqlstore.PositionOf(e))
				break
			}
		}
		return err
	})
	found.Events = s2.Encode(nil, found.Events)
	return found, err
}

// awaitHistory gives the database a moment to take in all that the status stream holds now.
func (s *shard) awaitHistory(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, err := s.Status().Open(ctx)
	for err == nil {
		var held sqlstore.Extent
		if held, err = s.hub.db.Extent(ctx, s.Name); err == nil && held.Cursor.Seq >= status.State.LastSeq {
			if status, err = s.Status().Open(ctx); err == nil {
				return status.Confirm(ctx, streams.Mark{Seq: held.Cursor.Seq, Sum: held.Cursor.Chain})
			}
		}
		err = errors.Join(err, retry.Sleep(ctx, 10*time.Millisecond))
	}
	return err
}
