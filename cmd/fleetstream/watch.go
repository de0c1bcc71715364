package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
)

func (a *app) watchCommand() *cobra.Command {
	var initial, noFollow, allShards bool
	var from uint64
	var output format
	cmd := &cobra.Command{
		Use:     "watch",
		Short:   "Print status events as they happen",
		Example: "  fleetstream watch --initial\n  fleetstream watch --from 1 --no-follow -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			clients, err := a.clients(cmd.Context(), allShards)
			if err != nil {
				return err
			}
			var start client.Start
			if cmd.Flags().Changed("from") {
				if start = client.From(from); len(clients) > 1 {
					return misusef("--from takes one shard, since each has its own sequence")
				}
			} else if initial {
				start = client.Initial()
			}
			out := newEventPrinter(a.stdout, output)
			return a.follow(cmd.Context(), clients, start, !noFollow, func(shard string, batch events.Batch) error {
				for _, e := range batch.Events {
					if err := out.print(shard, e); err != nil {
						return err
					}
				}
				return out.Flush()
			})
		},
	}
	cmd.Flags().BoolVar(&initial, "initial", false, "begin with all current state")
	cmd.Flags().Uint64Var(&from, "from", 0, "begin with the event at `SEQ`")
	cmd.Flags().BoolVar(&noFollow, "no-follow", false, "stop at the end of the stream")
	cmd.MarkFlagsMutuallyExclusive("initial", "from")
	addAllShards(cmd, &allShards)
	addOutput(cmd, &output)
	return cmd
}

// follow hands take the batches of all shards, one at a time. It names a batch's shard only if
// there are several. An interrupt is the normal way to end it.
func (a *app) follow(ctx context.Context, clients []*client.Client, start client.Start, forever bool, take func(shard string, batch events.Batch) error) error {
	var turn sync.Mutex
	tasks, taskCtx := errgroup.WithContext(ctx)
	for _, c := range clients {
		batches := c.Read(taskCtx, start)
		if forever {
			batches = c.Watch(taskCtx, start)
		}
		tasks.Go(func() error {
			for batch, err := range batches {
				if err == nil {
					turn.Lock()
					err = take(shardAmong(clients, c), batch)
					turn.Unlock()
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := tasks.Wait(); !forever || ctx.Err() == nil {
		return err
	}
	return nil
}

// shardAmong returns the name of c's shard, or nothing if it is the only one being read.
func shardAmong(clients []*client.Client, c *client.Client) string {
	if len(clients) > 1 {
		return c.Shard()
	}
	return ""
}
