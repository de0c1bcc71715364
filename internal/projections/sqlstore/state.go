package sqlstore

import (
	"encoding/json"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query/availability"
	"github.com/fleetstream/fleetstream/internal/store/state"
)

// chunk is how many rows a query fetches at once.
const chunk = 500

// StateQuery asks for the items of one type.
type StateQuery struct {
	Type events.EventType
	// At is the time of the state. The zero time means now.
	At time.Time
	// Cluster, if set, keeps one cluster's items.
	Cluster string
	// Selector, if set, keeps the items of the clusters that it matched at that time.
	Selector labels.Selector
	// Kind, Namespace and Name, each if set, narrow objects, services and groups. Kind ignores letter case.
	Kind, Namespace, Name string
	// After skips the items up to and including this one.
	After Key
	// Brief leaves out Item.Event, which is most of the work.
	Brief bool
}

// Item is one piece of state.
type Item struct {
	Key
	// Status and Reason are those of a cluster's or group's Ready, or of an object's verdict.
	Status  events.Status
	Reason  string
	Healthy events.Status
	// Phase is set for a cluster.
	Phase availability.Phase
	// Event is the latest event, as JSON. A service has all its endpoints in added.
	Event string

	labels  string
	present bool
}

// Labels returns a cluster's labels.
func (i Item) Labels() map[string]string { return parseLabels(i.labels) }

func parseLabels(data string) (set map[string]string) {
	_ = json.Unmarshal([]byte(data), &set) // the writer made it, and no text means no labels
	return set
}

// State yields items in order of Key.
func (v *View) State(q StateQuery) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		n := v.place(q.At)
		selected := v.selection(q.Selector, n)
		for after, more := q.After, true; more; {
			items := v.items(q, n, after)
			for _, item := range items {
				after = item.Key
				if !item.present || !q.names(item.Item) || !selected(item) {
					continue
				}
				if q.Type == events.TypeEndpoints && !q.Brief {
					item.Event = v.service(item, q.At)
				}
				if !yield(item) {
					return
				}
			}
			more = len(items) == chunk
		}
	}
}

// items returns the next keys, each with its last row up to n if it has one.
func (v *View) items(q StateQuery, n int64, after Key) []Item {
	event, version, from := "h.event", "", "(cluster, item) > ($4, $5)"
	if q.Brief {
		event = "''"
	}
	if q.Type == events.TypeObject || q.Type == events.TypeEndpoints || q.Type == events.TypeGroup {
		version = "AND item = i.item AND item <> ''"
	}
	if q.Cluster != "" {
		from = "cluster = $4 AND item > $5"
		if after.Cluster != q.Cluster {
			after, from = Key{Cluster: q.Cluster}, "cluster = $4 AND item >= $5"
		}
	}
	var item Item
	var items []Item
	v.each(`SELECT i.cluster, i.item, NOT coalesce(h.deleted, TRUE), coalesce(h.status, ''), coalesce(h.reason, ''),
			coalesce(h.healthy, ''), coalesce(h.phase, ''), coalesce(h.labels, ''), coalesce(`+event+`, '')
		FROM (SELECT * FROM items WHERE shard = $1 AND type = $2 AND `+from+` ORDER BY cluster, item LIMIT $6) i
		LEFT JOIN history h ON h.shard = $1 AND h.n = CASE WHEN i.n <= $3 THEN i.n ELSE
			(SELECT max(n) FROM history WHERE shard = $1 AND cluster = i.cluster AND type = $2 `+version+` AND n <= $3) END
		ORDER BY i.cluster, i.item`,
		[]any{v.shard, string(q.Type), n, after.Cluster, after.Item, chunk},
		[]any{&item.Cluster, &item.Item, &item.present, &item.Status, &item.Reason, &item.Healthy, &item.Phase, &item.labels, &item.Event},
		func() { items = append(items, item) })
	return items
}

// names reports whether an item has the kind, namespace and name that the query asks for.
func (q StateQuery) names(item string) bool {
	var kind, namespace, name string
	switch parts := strings.Split(item, "/"); len(parts) {
	case 4:
		kind, namespace, name = parts[0], parts[1], parts[2]
	case 2:
		namespace, name = parts[0], parts[1]
	default:
		name = item
	}
	return (q.Kind == "" || strings.EqualFold(url.PathEscape(q.Kind), kind)) &&
		(q.Namespace == "" || url.PathEscape(q.Namespace) == namespace) && (q.Name == "" || url.PathEscape(q.Name) == name)
}

// selection returns a test of whether a selector matched an item's cluster at row n.
func (v *View) selection(selector labels.Selector, n int64) func(Item) bool {
	var last string
	var matches bool
	return func(item Item) bool {
		if selector == nil || selector.Empty() {
			return true
		}
		if item.Cluster != last {
			if item.labels == "" {
				item.labels = v.labelsAt(item.Cluster, n)
			}
			last, matches = item.Cluster, selector.Matches(labels.Set(item.Labels()))
		}
		return matches
	}
}

// labelsAt returns the last labels that a cluster had up to row n, as JSON.
func (v *View) labelsAt(cluster string, n int64) (data string) {
	v.one(`SELECT labels FROM history WHERE shard = $1 AND cluster = $2 AND type = 'health' AND n <= $3 AND NOT deleted
		ORDER BY n DESC LIMIT 1`, []any{v.shard, cluster, n}, &data)
	return data
}

// service returns the event of a service with all the endpoints that it had at a time.
func (v *View) service(item Item, at time.Time) string {
	ms := forever - 1
	if !at.IsZero() {
		ms = min(ms, at.UnixMilli())
	}
	whole := state.Holding(v.decode(events.TypeEndpoints, item.Event).(*events.EndpointsEvent))
	held := v.endpoints(v.shard, item.Key, ms)
	for _, id := range slices.Sorted(maps.Keys(held)) {
		whole.Added = append(whole.Added, held[id])
	}
	return v.encode(whole)
}

// endpoints returns those that a service had at a time, by identity.
func (t *tx) endpoints(shard string, service Key, ms int64) map[string]events.Endpoint {
	held := map[string]events.Endpoint{}
	var data []byte
	t.each(`SELECT endpoint FROM endpoint_history WHERE shard = $1 AND cluster = $2 AND item = $3 AND to_ms > $4 AND from_ms <= $4`,
		[]any{shard, service.Cluster, service.Item, ms}, []any{&data}, func() {
			var e events.Endpoint
			t.fail(json.Unmarshal(data, &e))
			held[state.Identity(e)] = e
		})
	return held
}
