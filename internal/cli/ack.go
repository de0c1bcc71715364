package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/query"
)

func (a *app) ackCommand() *cobra.Command {
	var entry events.Ack
	cmd := &cobra.Command{
		Use:   "ack NAME (--for DURATION | --end)",
		Short: "Mute the alert for the faults that a cluster has now",
		Long: `Mute the alert for the faults that a cluster has now. Unlike in maintenance, the time still counts
in reports, and a new cause alerts again. 'fleetstream get acks' lists those in force.`,
		Example: `  fleetstream ack shop-12 --for 7d --reason "new disk on Friday"
  fleetstream ack shop-12 --end`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			entry.Cluster = args[0]
			if err := events.Validate(&entry); err != nil {
				return misuse{err}
			}
			return a.ack(cmd.Context(), &entry)
		},
	}
	cmd.Flags().Var(durationFlag((*time.Duration)(&entry.For)), "for", "how long it lasts")
	cmd.Flags().StringVar(&entry.Reason, "reason", "", "`TEXT` that tells others why")
	cmd.Flags().BoolVar(&entry.Deleted, "end", false, "end the cluster's acknowledgement now")
	cmd.MarkFlagsOneRequired("for", "end")
	exclude(cmd, "end", "for", "reason")
	return cmd
}

// ack looks before and after, since the fold's refusal would go only to the status stream.
func (a *app) ack(ctx context.Context, entry *events.Ack) error {
	before, err := a.health(ctx, entry.Cluster)
	switch {
	case err != nil:
		return err
	case entry.Deleted && before.Ack == nil:
		return fmt.Errorf("cluster %s has no acknowledgement", entry.Cluster)
	case !entry.Deleted && query.Conditions(before.Conditions).Is(events.ConditionHealthy):
		return fmt.Errorf("cluster %s has no fault to acknowledge; a maintenance window mutes one that is expected", entry.Cluster)
	}
	if err := a.publish(ctx, entry); err != nil {
		return err
	}
	after, err := a.health(ctx, entry.Cluster)
	switch {
	case err != nil:
	case entry.Deleted:
		_, err = fmt.Fprintf(a.stdout, "acknowledgement of %s ended\n", entry.Cluster)
	case after.Ack == nil || after.Seq == before.Seq:
		err = fmt.Errorf("the hub has not taken it; 'fleetstream history %s --type rejected' may say why", entry.Cluster)
	default:
		_, err = fmt.Fprintf(a.stdout, "cluster %s acknowledged until %s: %s\n", entry.Cluster, stamp(after.Ack.Until), printable(strings.Join(after.Ack.Causes, ", ")))
	}
	return err
}

// health returns that of a cluster, once the hub has folded what was published before.
func (a *app) health(ctx context.Context, cluster string) (*events.HealthEvent, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	if _, err := ask(ctx, c, control.GetRegistration, cluster); err != nil {
		return nil, err
	}
	state, err := c.State(ctx, cluster, events.TypeHealth)
	if err != nil {
		return nil, err
	}
	for _, e := range state.Events {
		if health, ok := e.(*events.HealthEvent); ok {
			return health, nil
		}
	}
	return nil, fmt.Errorf("cluster %q not found in shard %s", cluster, c.Shard())
}

func ackRow(_ request, e *events.HealthEvent) []string {
	return []string{e.Cluster, stamp(e.Ack.Until), strings.Join(e.Ack.Causes, ","), e.Ack.NewCause, e.Ack.Reason}
}
