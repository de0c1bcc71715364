package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// advise adds what to do about the errors that newcomers meet.
func (a *app) advise(ctx context.Context, err error) error {
	if errors.Is(err, control.ErrNoHub) || errors.Is(err, streams.ErrNoShard) {
		if known := a.shardsInstead(ctx); len(known) > 0 {
			return fmt.Errorf("%w; give --shard one of %s", err, strings.Join(known, ", "))
		}
	}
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

// shardsInstead returns the shards that exist, if --shard names one that does not.
func (a *app) shardsInstead(ctx context.Context) []string {
	if a.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	known, _ := streams.Shards(ctx, a.conn.JetStream()) // the error that is being reported stands
	if !slices.ContainsFunc(a.shards, func(name string) bool { return !slices.Contains(known, name) }) {
		return nil
	}
	return known
}
