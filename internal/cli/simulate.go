package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/input"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
)

func (a *app) simulateCommand() *cobra.Command {
	cfg := sim.Config{Interval: 10 * time.Second}
	var length time.Duration
	var path string
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Play a seeded fleet into a hub, or write it to a file",
		Long: `Play a seeded fleet into a hub, or write it to a file.

Its clusters have blips, outages, flapping links, carrier outages, rollouts and endpoint churn.
The same flags write the same file.`,
		Example: "  fleetstream simulate --clusters 1000\n  fleetstream simulate --clusters 200 --duration 24h --out day.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cfg.Clusters < 1 || cfg.Clusters > 10_000_000 || cfg.Interval < time.Millisecond || !(cfg.Faults >= 0) {
				return misusef("--clusters must be from 1 to 10000000, --interval 1ms or more, and --faults 0 or more")
			}
			if path != "" {
				return a.simulateToFile(cmd.Context(), cfg, length, path)
			}
			if !cfg.Start.IsZero() {
				return misusef("--start needs --out: a hub stamps entries with its own time")
			}
			return a.simulateLive(cmd.Context(), cfg, length)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&cfg.Clusters, "clusters", 100, "size of the fleet")
	flags.Uint64Var(&cfg.Seed, "seed", 1, "seed of all that happens by chance")
	flags.Float64Var(&cfg.Faults, "faults", 10, "how unlucky the fleet is: 0 is never, 1 about two faults a cluster a day")
	flags.Var(durationFlag(&cfg.Interval), "interval", "time between one cluster's probes")
	flags.BoolVar(&cfg.ProbesOnly, "probes-only", false, "leave out labels, groups, objects, nodes and endpoints")
	flags.BoolVar(&cfg.Shops, "shops", false, "give each cluster the 100 objects and 40 services of a real shop")
	exclude(cmd, "shops", "probes-only")
	flags.Var(durationFlag(&length), "duration", "how long to go on (default: until interrupted, or 1h for a file)")
	flags.StringVar(&path, "out", "", "write to `FILE`, or - for standard output, and use no hub")
	flags.Var(timeFlag(&cfg.Start), "start", "time of a file's first entry (default 2026-01-01)")
	return cmd
}

func (a *app) simulateLive(ctx context.Context, cfg sim.Config, length time.Duration) error {
	c, err := a.publisher(ctx)
	if err != nil {
		return err
	}
	cfg.Start = time.Now()
	var end time.Time
	if length > 0 {
		end = cfg.Start.Add(length)
	}
	a.notef("playing %s into shard %s", counted(cfg.Clusters, "cluster", "clusters"), c.Shard())
	if err := sim.New(cfg).Play(ctx, end, c.Publish); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) simulateToFile(ctx context.Context, cfg sim.Config, length time.Duration, path string) error {
	if cfg.Start.IsZero() {
		cfg.Start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if length == 0 {
		length = time.Hour
	}
	cfg.Ticks = true
	if path == "-" {
		return writeFleet(ctx, a.stdout, sim.New(cfg), cfg.Start.Add(length))
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writeFleet(ctx, file, sim.New(cfg), cfg.Start.Add(length)), file.Close())
}

func writeFleet(ctx context.Context, w io.Writer, fleet *sim.Fleet, end time.Time) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for rec, err := range fleet.Log(events.DefaultShard, end) {
		if err == nil {
			err = errors.Join(ctx.Err(), input.Export(out, rec))
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
