package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
)

func getPolicies(ctx context.Context, a *app, q request, clients []*client.Client) error {
	duration := func(d *events.Duration) string {
		if d == nil {
			return ""
		}
		return d.String()
	}
	return getSettings(ctx, a, q, clients, control.GetPolicies, events.EntryPolicy, "NAME SELECTOR PRIORITY SUCCESS FAILURE SILENCE KINDS", func(p events.Policy) []string {
		return []string{p.Name, orAll(p.Selector), fmt.Sprint(p.Priority), duration(p.SuccessThreshold), duration(p.FailureThreshold), duration(p.SilenceLimit),
			strings.Join(slices.Sorted(maps.Keys(p.Kinds)), ",")}
	})
}

func getWindows(ctx context.Context, a *app, q request, clients []*client.Client) error {
	now := cmp.Or(q.at, time.Now())
	return getSettings(ctx, a, q, clients, control.GetWindows, events.EntryMaintenance, "NAME STATE CLUSTER SELECTOR START END REASON", func(w events.Maintenance) []string {
		state, selector, start, end := "Open", "", "", ""
		if w.Selector != nil {
			selector = orAll(*w.Selector)
		}
		if w.Start != nil {
			if start = stamp(w.Start.Time); w.Start.After(now) {
				state = "Planned"
			}
		}
		if w.End != nil {
			if end = stamp(w.End.Time); w.End.Before(now) {
				state = "Over"
			}
		}
		return []string{w.Name, state, w.Cluster, selector, start, end, w.Reason}
	})
}

// orAll words a selector, since an empty cell would not say that it matches every cluster.
func orAll(selector string) string { return cmp.Or(strings.TrimSpace(selector), "<all>") }

// getSettings asks each shard's hub, or with no clients asks history.
func getSettings[T any](ctx context.Context, a *app, q request, clients []*client.Client, call control.List[T], kind events.EntryType, headings string, row func(T) []string) error {
	var found list[item[T]]
	if !q.at.IsZero() {
		var err error
		if found, err = pastSettings[T](ctx, a, q, kind); err != nil {
			return err
		}
	}
	for _, c := range clients {
		status, err := ask(ctx, c, control.GetStatus, control.None{})
		if err != nil {
			return err
		}
		a.warnStale(c, status.Fold.Stale())
		settings, err := call.Ask(ctx, c.JetStream().Conn(), c.Shard())
		if err != nil {
			return err
		}
		found.count(shardAmong(clients, c), status.StatusSeq)
		for _, s := range settings {
			found.Items = append(found.Items, item[T]{shardAmong(clients, c), s})
		}
	}
	found.Items = slices.DeleteFunc(found.Items, func(i item[T]) bool { return q.name != "" && call.Key(i.Value) != q.name })
	if q.name != "" && len(found.Items) == 0 {
		return a.notFound(q)
	}
	return printList(a, q, found, headings, row)
}
