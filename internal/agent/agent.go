// Package agent reports one Kubernetes cluster to a hub: probes and watches feed an outbox.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
)

// Config is all that an agent needs.
type Config struct {
	Cluster string
	Hub     client.Config
	Kube    *rest.Config
	// Data is the outbox's folder, and OutboxSize its bound.
	Data       string
	OutboxSize int64
	Interval   time.Duration
	Watch      []ResourceName
	// Requests adds the sum of its pods' requests to each node.
	Requests bool
	// HTTP, if set, is the address at which to serve /healthz.
	HTTP string
	Log  zerolog.Logger
}

// Run reports until ctx ends, and then returns nil. Neither the hub nor the API server need be up.
func Run(ctx context.Context, cfg Config) (err error) {
	api, err := newAPIServer(cfg.Kube)
	if err != nil {
		return fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	box, err := outbox.Open(outbox.Config{Dir: cfg.Data, Cluster: cfg.Cluster, MaxBytes: cfg.OutboxSize, Interval: cfg.Interval, Log: cfg.Log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Close()) }()

	probes, state := newProber(api, cfg.Interval, cfg.Log), newMirror(box, cfg.Log)
	watches := newWatcher(api, state, cfg, probes.ready.Load)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return deliver(ctx, cfg, box) })
	tasks.Go(func() error { return probes.run(ctx, box) })
	tasks.Go(func() error { state.run(ctx); return nil })
	tasks.Go(func() error { watches.run(ctx); return nil })
	if cfg.HTTP != "" {
		tasks.Go(func() error { return serveHealth(ctx, cfg.HTTP, probes.alive) })
	}
	return tasks.Wait()
}

func deliver(ctx context.Context, cfg Config, box *outbox.Outbox) error {
	cfg.Hub.Wait = true
	hub, err := client.Connect(cfg.Hub, linkOptions(cfg.Log)...)
	if err != nil {
		return err
	}
	defer hub.Close()
	return box.Run(ctx, outbox.Link{Cluster: cfg.Cluster, Conn: hub.JetStream().Conn(), Publish: hub.Publish, Refused: client.ErrRefused})
}

func linkOptions(log zerolog.Logger) []nats.Option {
	trouble := &complaint{log: log}
	connected := func(nc *nats.Conn) {
		trouble.clear()
		log.Info().Str("url", nc.ConnectedUrlRedacted()).Msg("connected to the hub")
	}
	refused := func(_ *nats.Conn, _ *nats.Subscription, err error) {
		trouble.raise("refused", err, "the hub refuses this agent; entries are kept")
	}
	failed := func(nc *nats.Conn, err error) {
		if errors.Is(err, nats.ErrAuthorization) {
			refused(nc, nil, err)
		} else if err != nil {
			trouble.raise(describeFailure(err), err, "no link to the hub; entries are kept")
		}
	}
	return []nats.Option{
		nats.Name("fleetstream-agent"),
		// Probes keep the link busy, and the outbox pings as soon as one goes unanswered.
		nats.PingInterval(10 * time.Minute),
		nats.Timeout(10 * time.Second), // a TLS handshake over a satellite
		nats.IgnoreAuthErrorAbort(),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(failed),
		nats.ReconnectErrHandler(failed),
		nats.ErrorHandler(refused),
	}
}

// serveHealth answers for the agent alone. A restart would not bring back the hub or the API server.
func serveHealth(ctx context.Context, address string, alive func() bool) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !alive() {
			http.Error(w, "probing has stopped", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve /healthz: %w", err)
	}
	return nil
}
