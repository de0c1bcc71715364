package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/state"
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
		found, err := readCurrent(ctx, c, q)
		if err != nil {
			return nil, err
		}
		s.warnStale(c, stale)
		shards = append(shards, shardState{name: shardAmong(s.clients, c), seq: found.Cursor.Seq, events: found.Events})
	}
	return shards, nil
}

// readCurrent asks the hub for a few items among many, and reads the bucket if no hub can say.
func readCurrent(ctx context.Context, c *client.Client, q request) (events.Batch, error) {
	if q.Cluster != "" || !q.AtFault && !q.Address.IsValid() {
		return c.State(ctx, q.Cluster, q.Needs()...)
	}
	found, err := search(ctx, c, control.SearchRequest{Type: string(q.kind.event), AtFault: q.AtFault, Address: q.Address})
	if err != nil {
		return c.State(ctx, "", q.Needs()...)
	}
	if slices.Contains(q.Needs(), events.TypeHealth) {
		clusters, err := c.State(ctx, "", events.TypeHealth)
		found.Events = append(found.Events, clusters.Events...)
		return found, err
	}
	return found, nil
}

func search(ctx context.Context, c *client.Client, request control.SearchRequest) (all events.Batch, _ error) {
	for {
		page, err := ask(ctx, c, control.Search, request)
		if err == nil {
			page.Events, err = s2.Decode(nil, page.Events)
		}
		if err == nil {
			err = state.EachEvent(page.Events, func(e events.Event) { all.Events = append(all.Events, e) })
		}
		all.Cursor.Seq = cmp.Or(all.Cursor.Seq, page.Seq)
		if request.After = page.Next; err != nil || page.Next == (control.Place{}) {
			return all, err
		}
	}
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
	byShard := map[string][]events.Event{}
	for _, kind := range q.Needs() {
		if asked.Kind = ""; kind == events.TypeObject {
			asked.Kind = q.Kind
		}
		for page, err := range hub.State(ctx, kind, asked) {
			if first.Shards == nil {
				first = page
			}
			if err := cmp.Or(err, eachItem(page, func(shard string, e events.Event) error {
				byShard[shard] = append(byShard[shard], e)
				return nil
			})); err != nil {
				return nil, err
			}
		}
	}
	s.warnLagging(first.Meta)
	s.noteBeyond(q.at, first.At)
	for _, shard := range slices.Sorted(maps.Keys(first.Shards)) {
		shards = append(shards, shardState{shardIn(first.Meta, shard), first.Shards[shard].Seq, byShard[shard], first.At})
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
