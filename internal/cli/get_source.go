package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/api"
)

// stateSource is where get finds state. It returns at least the events that the selection needs.
type stateSource interface {
	read(ctx context.Context, q request) ([]shardState, error)
}

// shardState is events of one shard, which is named only if there are several.
type shardState struct {
	name   string
	seq    uint64
	events []events.Event
	// at is zero for the present.
	at time.Time
}

// currentState reads over NATS.
type currentState struct {
	*app
	clients []*client.Client
}

func (s currentState) read(ctx context.Context, q request) (shards []shardState, err error) {
	for _, c := range s.clients {
		stale := staleness(ctx, c)
		state, err := c.State(ctx, q.Cluster, q.Needs()...)
		if err != nil {
			return nil, err
		}
		s.warnStale(c, stale)
		shards = append(shards, shardState{name: shardAmong(s.clients, c), seq: state.Cursor.Seq, events: state.Events})
	}
	return shards, nil
}

// pastState reads history, over the API.
type pastState struct{ *app }

func (s pastState) read(ctx context.Context, q request) (shards []shardState, err error) {
	hub, err := s.apiClient()
	if err != nil {
		return nil, err
	}
	asked := api.Query{Shards: s.apiShards(q.allShards), At: q.at, Selection: q.Selection}
	if q.name != "" {
		asked.Selector = nil // a cluster that does not match must not look missing
	}
	var first api.List
	state := map[string][]events.Event{}
	for _, kind := range q.Needs() {
		if asked.Kind = ""; kind == events.TypeObject {
			asked.Kind = q.Kind
		}
		for page, err := range hub.State(ctx, kind, asked) {
			if first.Shards == nil {
				first = page
			}
			if err := cmp.Or(err, eachItem(page, func(shard string, e events.Event) error {
				state[shard] = append(state[shard], e)
				return nil
			})); err != nil {
				return nil, err
			}
		}
	}
	s.warnLagging(first.Meta)
	s.noteBeyond(q.at, first.At)
	for _, shard := range slices.Sorted(maps.Keys(first.Shards)) {
		shards = append(shards, shardState{shardIn(first.Meta, shard), first.Shards[shard].Seq, state[shard], first.At})
	}
	return shards, nil
}

func eachItem(page api.List, visit func(shard string, e events.Event) error) error {
	for _, item := range page.Items {
		shard, e, err := api.DecodeItem(item)
		if err == nil {
			err = visit(shard, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shardIn returns the name of a shard, or nothing if an answer covers no other.
func shardIn(meta api.Meta, shard string) string {
	if len(meta.Shards) > 1 {
		return shard
	}
	return ""
}

// age words how long before the time of a query t was.
func (q request) age(t time.Time) string {
	if q.output == formatCSV { // a file outlives the moment
		return stamp(t)
	}
	if q.at.IsZero() {
		return age(t)
	}
	return age(t.Add(time.Since(q.at)))
}
