package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
)

// getAt answers a query from history.
func (a *app) getAt(ctx context.Context, q query) error {
	hub, err := a.apiClient()
	if err != nil {
		return err
	}
	asked, kinds := api.Query{Shards: a.apiShards(q.allShards), At: q.at}, []events.EventType{q.kind.event}
	if q.kind.event != events.TypeGroup {
		if asked.Cluster = q.name; q.name == "" {
			asked.Selector = q.selector
		}
		if q.kind.event != events.TypeHealth && (q.name != "" || q.notReadyClusters()) {
			kinds = append(kinds, events.TypeHealth)
		}
	}
	var first api.List
	state := map[string][]events.Event{}
	for _, kind := range kinds {
		for page, err := range hub.State(ctx, kind, asked) {
			if err == nil {
				err = eachItem(page, func(shard string, e events.Event) error {
					state[shard] = append(state[shard], e)
					return nil
				})
			}
			if err != nil {
				return err
			}
			if first.Shards == nil {
				first = page
			}
		}
	}
	a.warnLagging(first.Meta)
	var found listing
	for _, shard := range slices.Sorted(maps.Keys(first.Shards)) {
		found.add(q, shardIn(first.Meta, shard), first.Shards[shard].Seq, state[shard])
	}
	a.noteBeyond(q.at, first.At)
	q.at = first.At
	return a.printListing(q, found)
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
func (q query) age(t time.Time) string {
	if q.at.IsZero() {
		return age(t)
	}
	return age(t.Add(time.Since(q.at)))
}
