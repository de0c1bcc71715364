package cli

import (
	"context"

	"github.com/nats-io/nkeys"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
)

// issue makes a key for each path, has the hub sign them, and writes the credentials. It makes sure
// that it can write each file before it asks.
func issue(ctx context.Context, paths []string, askHub func(ctx context.Context, keys []string) (control.Enrolment, error)) (reply control.Enrolment, err error) {
	drafts, pairs, keys := make([]auth.Draft, len(paths)), make([]nkeys.KeyPair, len(paths)), make([]string, len(paths))
	for i, path := range paths {
		if drafts[i], err = auth.NewDraft(path); err != nil {
			return reply, err
		}
		defer drafts[i].Discard()
		if pairs[i], err = nkeys.CreateUser(); err == nil {
			keys[i], err = pairs[i].PublicKey()
		}
		if err != nil {
			return reply, err
		}
	}
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	// Once asked, the hub replaces the old credentials, so an interrupt must not lose the new.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), enrolTimeout)
	defer cancel()
	reply, err = askHub(ctx, keys)
	for i := 0; err == nil && i < len(reply.JWTs); i++ {
		var text []byte
		if text, err = (auth.Credentials{JWT: reply.JWTs[i], Pair: pairs[i], CA: reply.CA}).Encode(); err == nil {
			err = drafts[i].Commit(text)
		}
	}
	return reply, err
}

// askAdmin is ask for a call about credentials, which may take long.
func askAdmin[Request, Reply any](ctx context.Context, a *app, call control.Call[Request, Reply], request Request) (none Reply, _ error) {
	c, err := a.client()
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	return ask(ctx, c, call, request)
}
