package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
)

// pastSettings reads the policies or the windows of a time, over the API.
func pastSettings[T any](ctx context.Context, a *app, q request, kind events.EntryType) (found list[item[T]], _ error) {
	hub, err := a.apiClient()
	if err != nil {
		return found, err
	}
	answer, err := hub.Settings(ctx, kind, api.Query{Shards: a.apiShards(q.allShards), At: q.at})
	if err != nil {
		return found, err
	}
	a.warnLagging(answer.Meta)
	a.noteBeyond(q.at, answer.At)
	if !answer.Reset.IsZero() {
		a.notef("warning: history was reset at %s, so it may lack changes that were made before then", stamp(answer.Reset))
	}
	for shard, freshness := range answer.Shards {
		found.count(shardIn(answer.Meta, shard), freshness.Seq)
	}
	for _, text := range answer.Items {
		var place struct{ Shard string }
		var setting T
		if err := errors.Join(json.Unmarshal(text, &place), json.Unmarshal(text, &setting)); err != nil {
			return found, err
		}
		found.Items = append(found.Items, item[T]{shardIn(answer.Meta, place.Shard), setting})
	}
	return found, nil
}
