// Package broker runs the NATS server that is embedded in a hub.
package broker

import (
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// Config sets up a Broker.
type Config struct {
	// Dir holds the streams.
	Dir string
	// Listen is HOST:PORT, where port 0 picks a free one. If it is empty, only this process can connect.
	Listen string
	// Sync is the time between fsyncs. With 0, every write is synced before it is acknowledged.
	Sync time.Duration
	Log  zerolog.Logger
}

// Broker is a running NATS server with JetStream.
type Broker struct {
	server *server.Server
}

// Start returns once the server has recovered its streams and takes connections.
func Start(cfg Config) (*Broker, error) {
	opts := &server.Options{
		ServerName: "fleetstream", NoSigs: true, DontListen: cfg.Listen == "",
		JetStream: true, StoreDir: cfg.Dir, SyncAlways: cfg.Sync == 0, SyncInterval: cfg.Sync,
		// Each stream has its own limit. The server's default would also want all of them free on disk at once.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 30,
		MaxConn: 1 << 20,
	}
	if cfg.Listen != "" {
		address, err := net.ResolveTCPAddr("tcp", cfg.Listen)
		if err != nil {
			return nil, fmt.Errorf("listen for NATS: %w", err)
		}
		opts.Host, _, _ = net.SplitHostPort(cfg.Listen)
		if opts.Port = address.Port; opts.Port == 0 {
			opts.Port = server.RANDOM_PORT
		}
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	log := logger{Logger: cfg.Log, fatal: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	for {
		select {
		case err := <-log.fatal:
			s.Shutdown()
			return nil, fmt.Errorf("start NATS: %w", err)
		default:
		}
		if s.ReadyForConnections(100 * time.Millisecond) {
			return &Broker{s}, nil
		}
	}
}

// URL returns the address at which clients reach the broker.
func (b *Broker) URL() string { return b.server.ClientURL() }

// InProcess returns the option by which the hub itself connects.
func (b *Broker) InProcess() nats.Option { return nats.InProcessServer(b.server) }

// Stop flushes the streams and ends the server.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}
