// Command fleetstream-agent reports the health of one Kubernetes cluster to a fleetstream hub.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/fleetstream/fleetstream/internal/agent"
	"github.com/fleetstream/fleetstream/internal/version"
)

func main() {
	// client-go would repeat, at every retry, what the agent says once.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stdout, os.Stderr))
}

// run returns the exit code: 1 on failure, 2 on misuse.
func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	var o options
	flags := o.flags()
	err := parse(flags, args, getenv)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprint(stdout, usage, flags.FlagUsages())
		return 0
	case o.version:
		fmt.Fprintln(stdout, "fleetstream-agent", version.String())
		return 0
	case err == nil:
		o.Log = zerolog.New(zerolog.SyncWriter(stderr)).With().Timestamp().Logger()
		err = o.start(ctx, flags)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "fleetstream-agent:", err)
	if _, ok := errors.AsType[misuse](err); ok {
		fmt.Fprintln(stderr, "See fleetstream-agent --help.")
		return 2
	}
	return 1
}

func (o *options) start(ctx context.Context, flags *pflag.FlagSet) error {
	clusters, err := o.clusters(flags)
	if err != nil {
		return err
	}
	for _, cfg := range clusters {
		cfg.Log.Info().Str("version", version.String()).Str("cluster", cfg.Cluster).Str("shard", cfg.Hub.Shard).Msg("starting")
	}
	return agent.Run(ctx, o.http, clusters...)
}
