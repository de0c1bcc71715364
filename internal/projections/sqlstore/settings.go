package sqlstore

import (
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// SettingsChangedSince returns the resets after a time, and the change events that name no cluster, newest first.
func (v *View) SettingsChangedSince(at time.Time) (list []events.Event) {
	var kind events.EventType
	var data string
	v.each(`SELECT type, event FROM history WHERE shard = $1 AND cluster = '' AND type IN ('change', 'reset') AND n > $2 ORDER BY n DESC`,
		[]any{v.shard, v.place(at)}, []any{&kind, &data}, func() { list = append(list, v.decode(kind, data)) })
	return list
}
