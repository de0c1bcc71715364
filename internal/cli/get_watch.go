package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
)

// stateWatcher prints a row for everything that matches a query, and another whenever it changes.
type stateWatcher struct {
	q query
	// picked holds the clusters and objects that match, by shard and name.
	picked map[string]bool
	// widths only grow, so that later rows line up with earlier ones.
	widths []int
}

func (a *app) watchState(ctx context.Context, q query, clients []*client.Client) error {
	w := &stateWatcher{q: q, picked: map[string]bool{}}
	out := newEventPrinter(a.stdout, q.output)
	return a.follow(ctx, clients, client.Initial(), true, func(shard string, batch events.Batch) error {
		shown := w.filter(shard, batch)
		if q.output != formatJSON {
			w.printRows(out, shard, shown)
			return out.Flush()
		}
		for _, e := range shown {
			if err := out.print(shard, e); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}

// filter also keeps the event by which a cluster or an object stops matching, so that its last row is true.
func (w *stateWatcher) filter(shard string, batch events.Batch) (shown []events.Event) {
	if batch.Reset {
		// Health first, since it says which clusters match.
		batch.Events = slices.Clone(batch.Events)
		order := func(e events.Event) string { return fmt.Sprint(e.Head().Type != events.TypeHealth, sortKey(e)) }
		slices.SortFunc(batch.Events, func(a, b events.Event) int { return strings.Compare(order(a), order(b)) })
	}
	for _, e := range batch.Events {
		key := shard + " " + e.Head().Cluster
		matches := w.picked[key] || e.Head().Cluster == ""
		if health, ok := e.(*events.HealthEvent); ok {
			w.picked[key] = !health.Deleted && w.q.picks(health)
			matches = matches || w.picked[key]
		}
		if _, ok := e.(*events.ObjectEvent); ok && w.q.notReady {
			key, failing := shard+" "+sortKey(e), !w.q.hides(e)
			matches = matches && (failing || w.picked[key])
			if delete(w.picked, key); failing {
				w.picked[key] = true
			}
		}
		if matches && w.q.shows(e) {
			shown = append(shown, e)
		}
	}
	return shown
}

func (w *stateWatcher) printRows(out io.Writer, shard string, shown []events.Event) {
	columns := columnsOf(w.q, w.q.kind.headings)
	var rows [][]string
	if w.widths == nil {
		w.widths, rows = make([]int, len(columns)), append(rows, columns)
	}
	for _, e := range shown {
		row := w.q.kind.row(w.q, e)[:len(columns)]
		if isDeleted(e) {
			row = []string{row[0], detail(e)}
		}
		row[0] = path.Join(shard, row[0])
		rows = append(rows, row)
	}
	for _, row := range rows {
		for i := range row {
			row[i] = printable(cmp.Or(row[i], "-"))
			w.widths[i] = max(w.widths[i], len(row[i]), len(events.Unknown))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s", w.widths[i]+3, cell)
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}

func isDeleted(e events.Event) bool {
	switch e := e.(type) {
	case *events.HealthEvent:
		return e.Deleted
	case *events.ObjectEvent:
		return e.Deleted
	case *events.GroupEvent:
		return e.Deleted
	}
	return false
}
