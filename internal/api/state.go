package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
)

// List is a page of events.
type List struct {
	Meta
	// At is the time of past state: the one asked for, or Time if that is earlier.
	At time.Time `json:"at,omitzero"`
	// Items are status events, each with one more field, shard.
	Items []json.RawMessage `json:"items"`
	// Continue asks for the next page. It is empty on the last.
	Continue string `json:"continue,omitempty"`

	bytes int
}

func (l *List) add(shard, event string) {
	l.Items = append(l.Items, withShard(shard, event))
	l.bytes += len(event)
}

func (l *List) full(limit int) bool { return len(l.Items) >= limit || l.bytes > maxPageBytes }

// withShard adds a field to an event's JSON. A shard's name needs no escaping.
func withShard(shard, event string) json.RawMessage {
	return json.RawMessage(`{"shard":"` + shard + `",` + event[1:])
}

// State returns a page of the state of one type, in order of shard and name.
func (s *Server) State(ctx context.Context, kind events.EventType, q Query) (List, error) {
	list := List{Items: []json.RawMessage{}}
	mark, err := q.resume()
	if err == nil {
		list.Meta, err = s.statusAt(ctx, q)
	}
	if err != nil {
		return list, err
	}
	if !q.At.IsZero() {
		list.At = query.Earlier(q.At, list.Time)
	}
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		if list.covers(shard, v.SeqAt(q.At)); shard < mark.Shard || list.Continue != "" {
			return
		}
		asked := sqlstore.StateQuery{Type: kind, At: q.At, Selection: q.Selection}
		if shard == mark.Shard {
			asked.After = mark.Key
		}
		for item := range v.State(asked) {
			if list.full(q.Limit) {
				list.Continue = mark.token()
				return
			}
			list.add(shard, item.Event)
			mark.Shard, mark.Key = shard, item.Position
		}
	})
	return list, err
}

// statusAt is Status, but refuses a time whose state is not kept, and tells if the hub heard nothing then.
func (s *Server) statusAt(ctx context.Context, q Query) (Meta, error) {
	meta, err := s.Status(ctx, q)
	switch {
	case err != nil, q.At.IsZero():
		return meta, err
	case meta.Oldest.IsZero():
		return meta, failf(http.StatusGone, "the hub has no history yet")
	}
	if err = refuseBefore(q.At, meta.Oldest); err == nil {
		meta.Gaps, err = s.Gaps(ctx, Query{Shards: q.Shards, From: q.At, To: q.At})
	}
	return meta, err
}

// Cluster is the health of one cluster.
type Cluster struct {
	Meta
	At   time.Time       `json:"at,omitzero"`
	Item json.RawMessage `json:"item"`
}

// Cluster returns the health of q.Cluster.
func (s *Server) Cluster(ctx context.Context, q Query) (Cluster, error) {
	list, err := s.State(ctx, events.TypeHealth, q)
	if err != nil {
		return Cluster{}, err
	}
	if len(list.Items) == 0 {
		return Cluster{}, notFound(q)
	}
	return Cluster{list.Meta, list.At, list.Items[0]}, nil
}
