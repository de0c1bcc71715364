package sqlstore

import (
	"iter"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// TransitionReach is how many of a shard's events Transitions looks back over, unless it is given
// a cluster. A caller that wants few of them thus never reads the whole history.
const TransitionReach = 5000

// Transition is a change of a cluster's phase, or of its Healthy.
type Transition struct {
	Time time.Time
	// Before has only Phase and Healthy, and neither for a cluster's first event.
	Before, After Item
}

// Transitions yields those of one cluster, or of all if that is empty, from a time backwards.
func (v *View) Transitions(cluster string, until time.Time) iter.Seq[Transition] {
	const batch = 50
	return func(yield func(Transition) bool) {
		last := v.place(until)
		where, bound := "h.n > $3 AND h.type || '' = 'health'", any(last-TransitionReach) // as in changes
		if cluster != "" {
			where, bound = "h.cluster = $3 AND h.type = 'health'", cluster
		}
		for more := true; more; last-- {
			var t Transition
			var ms int64
			var found []Transition
			v.each(`SELECT h.n, h.time_ms, h.cluster, h.phase, coalesce(h.healthy, ''), coalesce(h.labels, ''), h.event,
					coalesce(b.phase, ''), coalesce(b.healthy, '')
				FROM history h LEFT JOIN history b ON b.shard = $1 AND b.n =
					(SELECT max(n) FROM history WHERE shard = $1 AND cluster = h.cluster AND type = 'health' AND n < h.n)
				WHERE h.shard = $1 AND h.n <= $2 AND `+where+` AND NOT h.implied
					AND (b.n IS NULL OR b.phase <> h.phase OR b.healthy <> h.healthy)
				ORDER BY h.n DESC LIMIT $4`,
				[]any{v.shard, last, bound, batch},
				[]any{&last, &ms, &t.After.Cluster, &t.After.Phase, &t.After.Healthy, &t.After.labels, &t.After.Event, &t.Before.Phase, &t.Before.Healthy},
				func() { t.Time = timeOf(ms); found = append(found, t) })
			for _, t := range found {
				if !yield(t) {
					return
				}
			}
			more = len(found) == batch
		}
	}
}

// Latest yields the last event up to a time about each item of one type in a cluster, or about each
// group. Unlike State, it does not gather a service's endpoints.
func (v *View) Latest(kind events.EventType, cluster string, at time.Time) iter.Seq[events.Event] {
	return func(yield func(events.Event) bool) {
		q, n := StateQuery{Type: kind, Cluster: cluster}, v.place(at)
		for after, more := (Key{}), true; more; {
			items := v.items(q, n, after)
			for _, item := range items {
				if after = item.Key; item.present && !yield(v.decode(kind, item.Event)) {
					return
				}
			}
			more = len(items) == chunk
		}
	}
}
