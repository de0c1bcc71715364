package sqlstore

import (
	"database/sql"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// forever is the to_ms of an endpoint that is still there: the end of the year 9999.
const forever int64 = 253402300799999

// stateTypes lists, for SQL, the types of event that describe an item.
const stateTypes = `('health', 'spec', 'capacity', 'object', 'endpoints', 'group')`

// Key names an item of state within a shard and a type of event.
type Key struct {
	// Cluster is empty for a group.
	Cluster string
	// Item is KIND/NAMESPACE/NAME/GROUP for an object, NAMESPACE/NAME for a service, the name of
	// a group, and otherwise empty.
	Item string
}

type typedKey struct {
	kind events.EventType
	Key
}

// row is what the history table says about an event, beside the event itself.
type row struct {
	typedKey
	state, deleted                         bool
	phase, status, reason, healthy, labels sql.NullString
	from, to                               sql.NullInt64
}

func keyOf(e events.Event) typedKey {
	key := typedKey{e.Head().Type, Key{Cluster: e.Head().Cluster}}
	switch e := e.(type) {
	case *events.ObjectEvent:
		key.Item = joinItem(e.Kind, e.Namespace, e.Name, e.Group)
	case *events.EndpointsEvent:
		key.Item = joinItem(e.Namespace, e.Service)
	case *events.GroupEvent:
		key.Item = e.Group
	}
	return key
}

func joinItem(parts ...string) string {
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

func describe(e events.Event) row {
	r := row{typedKey: keyOf(e), state: true}
	switch e := e.(type) {
	case *events.HealthEvent:
		r.judge(e.Condition)
		r.deleted, r.phase, r.labels = e.Deleted, text(availability.PhaseOf(e)), labelsJSON(e.Labels)
	case *events.GroupEvent:
		r.judge(e.Condition)
		r.deleted = e.Deleted
	case *events.ObjectEvent:
		r.deleted, r.status, r.reason = e.Deleted, text(e.Status), text(e.Reason)
	case *events.EndpointsEvent:
		r.deleted = e.Deleted
	case *events.SpecEvent, *events.CapacityEvent:
	case *events.BackfillEvent:
		r.state, r.status, r.reason, r.from, r.to = false, text(e.Status), text(e.Reason), millis(e.From), millis(e.To)
	case *events.GapEvent:
		r.state, r.from, r.to = false, millis(e.From), millis(e.To)
	default:
		r.state = false
	}
	return r
}

func (r *row) judge(condition func(string) events.Condition) {
	ready := condition(events.ConditionReady)
	r.status, r.reason, r.healthy = text(ready.Status), text(ready.Reason), text(condition(events.ConditionHealthy).Status)
}

// text makes a column of a string. PostgreSQL cannot store NUL; the event's JSON keeps it, escaped.
func text[S ~string](s S) sql.NullString {
	return sql.NullString{String: strings.ReplaceAll(string(s), "\x00", "\uFFFD"), Valid: s != ""}
}

func labelsJSON(labels map[string]string) sql.NullString {
	if len(labels) == 0 {
		return text("{}")
	}
	data, _ := json.Marshal(labels) // a map of strings always encodes
	return text(string(data))
}

func millis(t time.Time) sql.NullInt64 { return sql.NullInt64{Int64: t.UnixMilli(), Valid: true} }

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func (t *tx) encode(e events.Event) string {
	data, err := events.JSON.EncodeEvent(e)
	t.fail(err)
	return string(data)
}

// decode returns an empty event after an error.
func (t *tx) decode(kind events.EventType, data string) events.Event {
	e := kind.New()
	t.fail(json.Unmarshal([]byte(data), e))
	return e
}
