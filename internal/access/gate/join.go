package gate

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/control"
)

// maxQuestion bounds a request to join, or for the certificate authorities.
const maxQuestion = 1024

// relayJoin passes a token's request on to the writer.
// The server has checked the token in the subject against the sender's permissions.
func (g *Gate) relayJoin(name string, m *nats.Msg) {
	var request control.JoinRequest
	switch token, good := g.identify(auth.Joiner, name, m); {
	case !good:
		g.later(func() { control.Refuse(m, "the token was revoked") })
	case len(m.Data) > maxQuestion || json.Unmarshal(m.Data, &request) != nil:
		g.later(func() { control.Refuse(m, `ask to join with {"cluster": "…", "key": "…"}`) })
		g.strike(token, m, 0)
	case m.Reply != "":
		request.Token = token.Name
		// An agent that hears nothing asks again. Many share a token, so what is passed on is no strike.
		if !g.relays.TryGo(func() error { return control.RelayJoin(context.Background(), g.cfg.Conn, token.Shard, request, m) }) {
			g.strike(token, m, 0)
		}
	}
}

// answerTrust tells a site the hub's certificate authorities.
func (g *Gate) answerTrust(address events.Address, m *nats.Msg) {
	var held control.TrustRequest
	switch site, good := g.identify(auth.Site, events.ClusterName(address.Token), m); {
	case !good:
		g.turnAway(site, m, revoked)
	case len(m.Data) > maxQuestion || json.Unmarshal(m.Data, &held) != nil || len(held.Digest) > auth.DigestLength:
		g.turnAway(site, m, &refusal{code: batch.CodeRefused, reason: `ask for the authorities with {"digest": "…"}`})
	default:
		g.cfg.Roster.Trusts(site, held.Digest)
		g.later(func() { control.AnswerTrust(m, held, g.cfg.Authorities()) })
		g.strike(site, m, 0)
	}
}
