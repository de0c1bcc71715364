package sqlstore

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// HistoryQuery asks for events.
type HistoryQuery struct {
	// Since and Until are inclusive. The zero time sets no bound.
	Since, Until time.Time
	// Selection picks by type and cluster, and by the labels that a cluster had at each event. One
	// cluster's history has the gaps of its hub.
	query.Selection
	// NewestFirst turns the order round.
	NewestFirst bool
	// After, if above 0, skips the changes up to and including the one with this N.
	After int64
}

// Change is one event in history.
type Change struct {
	// N is its place in the shard's history.
	N int64
	// Time is when it took effect.
	Time time.Time
	// Event is JSON.
	Event string

	cluster string
}

// History yields the events that were news: not those with which a reset restates what was known.
func (v *View) History(q HistoryQuery) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		after, last := int64(0), v.place(q.Until)
		if !q.Since.IsZero() {
			after = v.rowAt(v.shard, q.Since.UnixMilli()-1)
		}
		passed := func(n int64) {
			if q.NewestFirst {
				last = min(last, n-1)
			} else {
				after = max(after, n)
			}
		}
		if q.After > 0 {
			passed(q.After)
		}
		for more := true; more; {
			changes := v.changes(q, after, last)
			for _, c := range changes {
				if passed(c.N); v.picker(q.Selection, c.N)(c.cluster, "") && !yield(c) {
					return
				}
			}
			more = len(changes) == chunk
		}
	}
}

// changes returns the first chunk of the rows in (after, last].
func (v *View) changes(q HistoryQuery, after, last int64) []Change {
	order, types := "n", q.Types
	if q.NewestFirst {
		order = "n DESC"
	}
	if len(types) == 0 {
		types = events.EventTypes()
	}
	var c Change
	var ms int64
	var changes []Change
	fetch := func(where string, more ...any) {
		v.each(`SELECT n, time_ms, cluster, event FROM history WHERE shard = $1 AND n > $2 AND n <= $3 AND NOT implied
			AND `+where+` ORDER BY `+order+` LIMIT $4`, append([]any{v.shard, after, last, chunk}, more...),
			[]any{&c.N, &ms, &c.cluster, &c.Event}, func() { c.Time = timeOf(ms); changes = append(changes, c) })
	}
	if q.Cluster == "" {
		list, args := placeholders(5, types)
		fetch("type || '' IN ("+list+")", args...) // the expression keeps planners off the index by cluster
		return changes
	}
	// One query for each type walks the index in order, however long the cluster's history is.
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(types))) {
		if kind == events.TypeGap {
			fetch("cluster = $5 AND type = $6", "", string(kind))
		} else {
			fetch("cluster = $5 AND type = $6", q.Cluster, string(kind))
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.N, b.N) })
	if q.NewestFirst {
		slices.Reverse(changes)
	}
	return changes[:min(len(changes), chunk)]
}

func placeholders[S ~string](first int, values []S) (list string, args []any) {
	var names []string
	for i, value := range values {
		names, args = append(names, fmt.Sprint("$", first+i)), append(args, string(value))
	}
	return strings.Join(names, ", "), args
}

// Knows reports whether any of a cluster's history is kept.
func (v *View) Knows(cluster string) bool {
	return v.one(`SELECT 1 FROM history WHERE shard = $1 AND cluster = $2 LIMIT 1`, []any{v.shard, cluster}, new(int))
}
