// Package client connects Go programs to a fleetstream hub, to publish entries, to follow status
// events, and to read the log.
package client

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Config says where a hub is. The zero Config reaches the default shard of a hub on this machine.
type Config struct {
	// URL is one NATS URL or several, joined by commas. HTTPS_PROXY and NO_PROXY apply to them, and
	// a tls:// one may be a proxy that ends TLS.
	URL string
	// Creds is the path of a NATS credentials file. One that a hub issued also brings the hub's
	// certificate authority and, for a site, its shard. It is read again at each connection.
	Creds string
	// CA is the path of the certificates that sign the server's, if the system's do not.
	CA string
	// Learned is a folder in which an agent keeps the authorities that the hub has named since it issued Creds.
	Learned string
	// Domain is the JetStream domain, if the streams lie in one.
	Domain string
	Shard  string
	// Wait makes Connect succeed while the server is unreachable or turns the credentials away,
	// and keep trying.
	Wait bool
}

// Client is a connection to one shard. It reconnects by itself, and is safe for concurrent use.
type Client struct {
	shard  streams.Shard
	holder auth.Identity
	owned  bool
	inbox  *inbox
}

// Connect dials a hub. Options are applied after those that cfg implies.
func Connect(cfg Config, options ...nats.Option) (*Client, error) {
	if err := events.ValidateShardName(cmp.Or(cfg.Shard, events.DefaultShard)); err != nil {
		return nil, err
	}
	nc, err := cfg.dial(options)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", cmp.Or(unauthorized(err), err))
	}
	holder := holderOf(nc)
	shard := cmp.Or(cfg.Shard, holder.Shard, events.DefaultShard)
	js, err := jetstream.New(nc)
	if cfg.Domain != "" && holder.Role.Account() != auth.Reader { // the hubs ask on a reader's behalf
		js, err = jetstream.NewWithDomain(nc, cfg.Domain)
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &Client{shard: streams.Shard{JS: js, Name: shard}, holder: holder, owned: true, inbox: new(inbox)}, nil
}

func (cfg Config) options() []nats.Option {
	options := []nats.Option{
		nats.Name("fleetstream"),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(reconnectDelay),
		nats.RetryOnFailedConnect(cfg.Wait),
		// Nothing waits in a buffer to be sent late and out of order: callers retry instead.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.Timeout(8 * time.Second), // for the TLS handshake too, on a slow link
	}
	if cfg.CA != "" {
		options = append(options, nats.RootCAs(cfg.CA))
	}
	return options
}

// reconnectDelay backs off with jitter, but stays well inside the default silence limit, so that
// every site is back before a restarted hub would miss it.
func reconnectDelay(attempts int) time.Duration {
	ceiling := min(200*time.Millisecond<<min(attempts, 8), 8*time.Second)
	return ceiling/2 + rand.N(ceiling/2)
}

// New returns a client on a connection that the caller keeps, and closes.
func New(js jetstream.JetStream, shard string) *Client {
	return &Client{shard: streams.Shard{JS: js, Name: shard}, holder: holderOf(js.Conn()), inbox: new(inbox)}
}

// Close ends the connection that Connect made.
func (c *Client) Close() {
	if c.owned {
		c.shard.JS.Conn().Close()
	}
}

// JetStream returns the connection beneath the client.
func (c *Client) JetStream() jetstream.JetStream { return c.shard.JS }

// Shard returns the name of the client's shard.
func (c *Client) Shard() string { return c.shard.Name }
