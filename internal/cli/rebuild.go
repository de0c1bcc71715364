package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

func (a *app) rebuildCommand() *cobra.Command {
	var request control.RebuildRequest
	cmd := &cobra.Command{
		Use:   "rebuild [PROJECTION]",
		Short: "Drop a projection and build it again from the status stream",
		Long: `Drop a projection and build it again from the status stream, while the hub runs.

With no name, it rebuilds each projection that stores data: kv and sql. History that the status stream
no longer has is folded again from the archive and the log, by today's rules. If sql holds more than
that, it says what would be lost, and drops nothing without --force.`,
		Args: cobra.MaximumNArgs(1), ValidArgs: []string{"kv", "sql"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if err := choiceFlag(&request.Projection, cmd.ValidArgs...).Set(args[0]); err != nil {
					return misusef("the projection %w", err)
				}
			}
			c, err := a.client()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Minute)
			defer cancel()
			names, err := ask(ctx, c, control.Rebuild, request)
			for i := 0; err == nil && i < len(names); i++ {
				err = a.awaitRebuild(cmd.Context(), c, names[i])
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&request.Force, "force", false, "go ahead though history would be lost")
	return cmd
}

func (a *app) printBackfill(b control.Backfill) error {
	if a.warnAll(b.Omitted); b.From.IsZero() {
		return nil
	}
	_, err := fmt.Fprintf(a.stdout, "the history from %s to %s was folded again by today's rules (%d), and may differ from what was reported then\n", stamp(b.From), stamp(b.To), b.Rules)
	return err
}

func (a *app) awaitRebuild(ctx context.Context, c *client.Client, name string) error {
	bar := a.newProgress("rebuilding "+name, false)
	defer bar.clear()
	var retrier streams.Retrier
	for {
		status, err := ask(ctx, c, control.GetStatus, control.None{})
		if i := slices.IndexFunc(status.Projections, func(l control.Lag) bool { return l.Name == name }); i >= 0 {
			at := status.Projections[i]
			if !at.Starting {
				bar.clear()
				_, err := fmt.Fprintf(a.stdout, "%s rebuilt up to event %d\n", name, at.Seq)
				if err == nil && name == "sql" && status.Backfill != nil {
					err = a.printBackfill(*status.Backfill)
				}
				return err
			}
			if bar.set(at.Seq, status.StatusSeq); at.Error != "" {
				err = fmt.Errorf("the hub keeps trying, but %w", at.Stale())
			}
		}
		if err := retrier.Pause(ctx, err); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
