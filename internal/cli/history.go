package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
)

func (a *app) historyCommand() *cobra.Command {
	var q api.Query
	var output format
	var allShards bool
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show what happened to a cluster, or to the fleet",
		Long: `Show the events of one cluster, or of all, oldest first.

A cluster's history has its health, objects, endpoint changes and backfill, and the gaps in which the hub heard nothing.`,
		Example: `  fleetstream history shop-12 --since 7d
  fleetstream history shop-12 --type endpoints -o json
  fleetstream history -l region=eu --type health --since 2026-01-31T08:00 --until 2026-01-31T09:00`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if q.Cluster, err = clusterArg(args); err != nil {
				return err
			}
			q.Shards = a.apiShards(allShards)
			if !q.To.IsZero() && q.To.Before(q.From) {
				return misusef("--until is before --since")
			}
			return a.history(cmd.Context(), q, output)
		},
	}
	flags := cmd.Flags()
	flags.Var(timeFlag(&q.From), "since", "start at this time (default 24h before the end)")
	flags.Var(timeFlag(&q.To), "until", "stop at this time")
	addTypes(cmd, &q.Types)
	addSelector(cmd, &q.Selector)
	addAllShards(cmd, &allShards)
	addOutput(cmd, &output)
	return cmd
}

func (a *app) history(ctx context.Context, q api.Query, output format) error {
	hub, err := a.apiClient()
	if err != nil {
		return err
	}
	if q.From.IsZero() {
		if q.From, err = dayBefore(ctx, hub, q); err != nil {
			return err
		}
	}
	out, pages, count := newEventPrinter(a.stdout, output), 0, 0
	for page, err := range hub.History(ctx, q) {
		if pages++; pages == 1 {
			a.warnLagging(page.Meta)
		}
		if count += len(page.Items); err == nil {
			err = eachItem(page, func(shard string, e events.Event) error { return out.print(shardIn(page.Meta, shard), e) })
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	if count == 0 {
		a.notef("No events since %s.", stamp(q.From))
	}
	return out.Flush()
}

// dayBefore returns the start that nobody named: a day before the end, or as much of it as is kept.
func dayBefore(ctx context.Context, hub api.Client, q api.Query) (time.Time, error) {
	end := q.To
	if end.IsZero() {
		end = time.Now()
	}
	start := end.Add(-24 * time.Hour)
	status, err := hub.Status(ctx, q)
	if status.Oldest.After(start) && !status.Oldest.After(end) {
		start = status.Oldest
	}
	return start, err
}
