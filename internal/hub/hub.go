// Package hub wires the product together: a broker, an engine and projections for each shard, and HTTP.
package hub

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/broker"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
)

// Hub is one fleetstream server.
type Hub struct {
	cfg      Config
	natsURL  string
	conn     *client.Client
	listener net.Listener
	shards   []*shard
	db       *sqlstore.DB
	api      *api.Server
	// closers undo Open, last first.
	closers []func()
}

// Open takes the data folder and the ports, and starts the embedded server. Run must follow.
func Open(cfg Config) (*Hub, error) {
	h := &Hub{cfg: cfg}
	if err := h.open(); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *Hub) open() error {
	if err := h.cfg.Validate(); err != nil {
		return err
	}
	lock, err := claimFolder(h.cfg.Data)
	if err != nil {
		return err
	}
	h.onClose(func() { _ = lock.Unlock() })
	if h.listener, err = net.Listen("tcp", h.cfg.HTTP); err != nil {
		return fmt.Errorf("cannot serve HTTP (see --http): %w", err)
	}
	h.onClose(func() { _ = h.listener.Close() })
	if err := h.connect(); err != nil {
		return err
	}
	for _, name := range h.cfg.Shards {
		h.shards = append(h.shards, h.newShard(name))
	}
	return h.openHistory()
}

func (h *Hub) connect() error {
	// Frequent pings find a server that has frozen in time to move to another.
	target, options := h.cfg.NATS, []nats.Option{nats.Name("fleetstream hub"), nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3)}
	target.Wait, h.natsURL = true, target.URL
	if h.cfg.embedded() {
		b, err := broker.Start(broker.Config{Dir: filepath.Join(h.cfg.Data, brokerDir), Listen: h.cfg.Listen, Sync: h.cfg.Sync, Log: h.cfg.Log})
		if err != nil {
			return err
		}
		h.onClose(b.Stop)
		target, h.natsURL, options = client.Config{}, b.URL(), append(options, b.InProcess())
	}
	var err error
	if h.conn, err = client.Connect(target, options...); err != nil {
		return err
	}
	h.onClose(h.conn.Close)
	return nil
}

func (h *Hub) onClose(undo func()) { h.closers = append(h.closers, undo) }

func (h *Hub) close() {
	for _, undo := range slices.Backward(h.closers) {
		undo()
	}
}

// NATSURL returns the address at which agents and commands reach the hub.
func (h *Hub) NATSURL() string { return h.natsURL }

// HTTPURL returns the address of the hub's web server.
func (h *Hub) HTTPURL() string { return "http://" + h.listener.Addr().String() }

// Run serves until ctx ends, shuts down cleanly, and returns nil.
func (h *Hub) Run(ctx context.Context) error {
	defer h.close()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return h.serveHTTP(ctx) })
	tasks.Go(func() error { return h.trimHistory(ctx) })
	for _, s := range h.shards {
		tasks.Go(func() error { return s.run(ctx) })
	}
	return tasks.Wait()
}
