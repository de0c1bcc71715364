package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nkeys"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/retry"
)

// JoinedFile is where in its folder an agent that has joined keeps its credentials.
const JoinedFile = "site.creds"

const (
	// keyFile holds the key until it has credentials, so that asking again, after a restart too, costs no use of the token.
	keyFile = "join.key"
	// joinPause is the longest between two requests, give or take half. It is well inside the
	// silence limit, which runs from the approval that ends the earlier key.
	joinPause = 10 * time.Second
)

var errUnapproved = errors.New("the name is in use, so an admin must run 'fleetstream approve'")

// join returns once the agent has credentials, or ctx ends. Probes wait in the outbox meanwhile.
func join(ctx context.Context, cfg Config) error {
	if _, err := os.Stat(cfg.Hub.Creds); cfg.Join == "" || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	keyPath := filepath.Join(cfg.Data, keyFile)
	pair, err := ownKey(keyPath)
	if err != nil {
		return fmt.Errorf("keep this site's key in %s: %w", keyPath, err)
	}
	key, _ := pair.PublicKey() // a pair that was parsed has one
	trouble, pauses := &logOnce{log: cfg.Log.With().Str("key", key).Logger()}, backoff.NewExponentialBackOff()
	pauses.MaxInterval = joinPause
	for ctx.Err() == nil {
		joined, err := askToJoin(ctx, cfg, key)
		if err == nil {
			cfg.Log.Info().Str("key", key).Msg("joined")
			return keepCredentials(cfg.Hub.Creds, keyPath, auth.Credentials{JWT: joined.JWT, Pair: pair, CA: joined.CA})
		}
		if ctx.Err() == nil {
			trouble.warn(rootCause(err), err, "not joined yet; entries are kept")
		}
		_ = retry.Sleep(ctx, pauses.NextBackOff())
	}
	return nil
}

// rootCause leaves out what differs between attempts, such as a port.
func rootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

func ownKey(path string) (nkeys.KeyPair, error) {
	if seed, err := os.ReadFile(path); err == nil {
		return nkeys.FromSeed(seed)
	}
	pair, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	seed, _ := pair.Seed() // a new pair has one
	return pair, auth.WriteSecret(path, seed)
}

// askToJoin reads the token each time, so that one that is spent can be replaced.
func askToJoin(ctx context.Context, cfg Config, key string) (control.Joined, error) {
	token, err := auth.ReadCredentials(cfg.Join)
	if err != nil {
		return control.Joined{}, err
	}
	cfg.Hub.Creds = cfg.Join
	hub, err := client.Connect(cfg.Hub)
	if err != nil {
		return control.Joined{}, err
	}
	defer hub.Close()
	joined, err := control.AskGateToJoin(ctx, hub.JetStream().Conn(), auth.Claimed(token.JWT), control.JoinRequest{Cluster: cfg.Cluster, Key: key})
	if err == nil && joined.JWT == "" {
		err = errUnapproved
	}
	return joined, err
}

func keepCredentials(path, keyPath string, creds auth.Credentials) error {
	text, err := creds.Encode()
	if err == nil {
		err = auth.WriteSecret(path, text)
	}
	if err != nil {
		return err
	}
	return os.Remove(keyPath)
}
