package gate

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/control"
)

// maxQuestion bounds a request to join, or for the certificate authorities.
const maxQuestion = 1024

// relayJoin passes a token's request on to the writer, and reports whether m came from a token.
// The server has checked the token in the subject against the sender's permissions.
func (g *Gate) relayJoin(m *nats.Msg) bool {
	name, ok := auth.Joining(events.ParseAddress(strings.TrimPrefix(m.Subject, auth.GatePrefix)))
	if !ok {
		return false
	}
	var request control.JoinRequest
	switch token, good := g.identify(auth.Joiner, name, m); {
	case !good:
		control.Refuse(m, "the token was revoked")
	case len(m.Data) > maxQuestion || json.Unmarshal(m.Data, &request) != nil:
		control.Refuse(m, `ask to join with {"cluster": "…", "key": "…"}`)
	case m.Reply != "":
		request.Token = token.Name
		// An agent that hears nothing asks again.
		g.relays.TryGo(func() error { return control.RelayJoin(context.Background(), g.cfg.Conn, token.Shard, request, m) })
	}
	return true
}

// answerTrust tells a site the hub's certificate authorities, and reports whether m asked for them.
func (g *Gate) answerTrust(m *nats.Msg) bool {
	address := events.ParseAddress(strings.TrimPrefix(m.Subject, auth.GatePrefix))
	if address.Channel != events.ChannelAgent || address.Type != control.TrustType {
		return false
	}
	var held control.TrustRequest
	switch site, good := g.identify(auth.Site, events.ClusterName(address.Token), m); {
	case !good:
		g.refuse(m.Reply, revoked)
	case len(m.Data) > maxQuestion || json.Unmarshal(m.Data, &held) != nil || len(held.Digest) > auth.DigestLength:
		g.refuse(m.Reply, &refusal{code: batch.CodeRefused, reason: `ask for the authorities with {"digest": "…"}`})
	default:
		g.cfg.Roster.Trusts(site, held.Digest)
		control.AnswerTrust(m, held, g.cfg.Authorities())
	}
	return true
}
