package sqlstore

import (
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Everywhere visits, as they were at a time, the objects of every cluster that have one of some keys.
// The visitor must not use the view.
func (v *View) Everywhere(keys []query.Key, at time.Time, visit func(events.Event)) {
	var event string
	n := v.place(at)
	for part := range slices.Chunk(keys, chunk) {
		var items []string
		for _, key := range part {
			items = append(items, positionOf(key).Item)
		}
		list, args := placeholders(3, items)
		v.each(`SELECT h.event FROM items i CROSS JOIN history h
			WHERE i.shard = $1 AND i.type = 'object' AND i.item IN (`+list+`) AND h.shard = $1 AND NOT h.deleted AND h.n = CASE WHEN i.n <= $2 THEN i.n ELSE
				(SELECT max(n) FROM history WHERE shard = $1 AND cluster = i.cluster AND type = 'object' AND item = i.item AND item <> '' AND n <= $2) END`,
			append([]any{v.shard, n}, args...), []any{&event}, func() { visit(v.decode(events.TypeObject, event)) })
	}
}

// Before returns the last few events about an object or a service up to a time, the newest first.
func (v *View) Before(key query.Key, at time.Time) (list []events.Event) {
	const most = 100
	var event string
	v.each(`SELECT event FROM history WHERE shard = $1 AND cluster = $2 AND type = $3 AND item = $4 AND item <> '' AND n <= $5 ORDER BY n DESC LIMIT $6`,
		[]any{v.shard, key.Cluster, string(key.Type), positionOf(key).Item, v.place(at), most}, []any{&event},
		func() { list = append(list, v.decode(key.Type, event)) })
	return list
}

// Events visits the events of some types in (after, until], in order.
func (v *View) Events(after, until time.Time, types []events.EventType, visit func(events.Event)) {
	for change := range v.History(HistoryQuery{Since: after.Add(time.Millisecond), Until: until, Selection: query.Selection{Types: types}}) {
		e, err := events.DecodeEvent([]byte(change.Event))
		if v.fail(err); err == nil {
			visit(e)
		}
	}
}
