package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/auth"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/streams"
)

const (
	defaultNATS = "nats://127.0.0.1:4222"
	defaultAPI  = "http://127.0.0.1:8480"
)

// dial connects once, however many shards a command reads.
func (a *app) dial() (*client.Client, error) {
	if a.conn != nil {
		return a.conn, nil
	}
	if err := a.checkRole(); err != nil {
		return nil, err
	}
	cfg := a.nats
	cfg.URL, cfg.Shard = cmp.Or(cfg.URL, defaultNATS), a.shards[0]
	conn, err := client.Connect(cfg)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", redacted(cfg.URL), err)
	}
	a.conn = conn
	return conn, nil
}

// checkRole says at once, and plainly, what NATS or the hub would refuse.
func (a *app) checkRole() error {
	switch looks := a.command.GroupID == lookGroup; {
	case a.holder.Role == auth.Site && looks:
		return fmt.Errorf("the credentials of site %s can only publish its entries; this takes admin.creds or a reader's", a.holder.Name)
	case a.holder.Role == auth.Site && a.command.Name() != "publish":
		return fmt.Errorf("the credentials of site %s can only publish its entries; this takes admin.creds", a.holder.Name)
	case a.holder.Role == auth.Reader && !looks:
		return errors.New("a reader's credentials can only read status; this takes admin.creds")
	}
	return nil
}

func (a *app) disconnect() {
	if a.conn != nil {
		a.conn.Close()
	}
}

// client connects to the one shard that a command works on.
func (a *app) client() (*client.Client, error) {
	if len(a.shards) > 1 {
		return nil, misusef("this command works on one shard, and --shard names %d", len(a.shards))
	}
	return a.dial()
}

// addAllShards gives a read command the flag that clients takes.
func addAllShards(cmd *cobra.Command, all *bool) {
	cmd.Flags().BoolVarP(all, "all-shards", "A", false, "read every shard")
}

// clients connects to the shards that --shard names, or to all there are.
func (a *app) clients(ctx context.Context, all bool) ([]*client.Client, error) {
	conn, err := a.dial()
	if err != nil {
		return nil, err
	}
	names := a.shards
	if all {
		if names, err = streams.Shards(ctx, conn.JetStream()); err != nil {
			return nil, err
		}
	}
	var clients []*client.Client
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		clients = append(clients, client.New(conn.JetStream(), name))
	}
	return clients, nil
}

func shardOf(c *client.Client) streams.Shard {
	return streams.Shard{JS: c.JetStream(), Name: c.Shard()}
}

// ask sends a control call to the hub that writes the client's shard.
func ask[Request, Reply any](ctx context.Context, c *client.Client, call control.Call[Request, Reply], request Request) (Reply, error) {
	return call.Ask(ctx, c.JetStream().Conn(), c.Shard(), request)
}

// staleness returns why a shard's status may be out of date, or nil.
func staleness(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, control.StaleAfter/5)
	defer cancel()
	status, err := ask(ctx, c, control.GetStatus, control.None{})
	if err != nil {
		return err
	}
	return status.Fold.Stale()
}

func (a *app) warnStale(c *client.Client, why error) {
	if why != nil {
		a.notef("warning: the status of shard %s is stale: %v", c.Shard(), why)
	}
}

// advise adds what to do about the errors that newcomers meet.
func advise(err error) error {
	switch {
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("%w; start a hub with 'fleetstream serve', or point --nats at yours", err)
	case errors.Is(err, client.ErrUnauthorized):
		return fmt.Errorf("%w; give --creds the hub's admin.creds, or a file from 'fleetstream enroll'", err)
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("%w; start the hub with --tls-name for the name that you dial", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; give --creds a file that this hub issued, or give --ca", err)
	case errors.Is(err, control.ErrNoHub):
		return fmt.Errorf("%w; a standby takes over within 10 s, or else check --shard and start a hub with 'fleetstream serve'", err)
	case errors.Is(err, streams.ErrNoShard):
		return fmt.Errorf("%w; check --shard, or start a hub with 'fleetstream serve'", err)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%w; check that a hub runs on this NATS server, and --shard and --js-domain", err)
	case errors.Is(err, client.ErrTrimmed), errors.Is(err, client.ErrRewound):
		return fmt.Errorf("%w; 'fleetstream watch --initial' starts from current state", err)
	}
	return adviseAPI(err)
}

// redacted hides the password or token in NATS URLs.
func redacted(urls string) string {
	var shown []string
	for text := range strings.SplitSeq(urls, ",") {
		if u, err := url.Parse(strings.TrimSpace(text)); err == nil && u.Host != "" {
			text = u.Scheme + "://" + u.Host
		} else {
			text = text[strings.LastIndex(text, "@")+1:]
		}
		shown = append(shown, text)
	}
	return strings.Join(shown, ",")
}
