package gate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/control"
)

// These bound the size of a request for a receipt, and how many wait for the writer.
const maxReceiptRequest, maxRelays = 512, 256

// relayReceipt passes a site's request for its own receipt on to the writer.
func (g *Gate) relayReceipt(address events.Address, m *nats.Msg) {
	var of control.Sender
	site, ok := g.identify(auth.Site, events.ClusterName(address.Token), m)
	switch {
	case !ok:
		g.turnAway(site, m, revoked)
	case !g.asked.allow(site.Name, time.Now()):
		g.turnAway(site, m, &refusal{code: batch.CodeBusy, reason: "a site may ask for one receipt a second", wait: time.Second})
	case len(m.Data) > maxReceiptRequest || json.Unmarshal(m.Data, &of) != nil:
		g.turnAway(site, m, &refusal{code: batch.CodeRefused, reason: `ask for a receipt with {"source": "…"}`})
	case m.Reply != "":
		of.Cluster = site.Name
		// A site that hears nothing asks again.
		g.relays.TryGo(func() error { return control.RelayReceipt(context.Background(), g.cfg.Conn, address.Shard, of, m) })
	}
}

// askers are the sites that have asked in the present second.
type askers struct {
	second int64
	sites  map[string]bool
}

func (a *askers) allow(site string, now time.Time) bool {
	if now.Unix() != a.second {
		a.second, a.sites = now.Unix(), map[string]bool{}
	}
	again := a.sites[site]
	a.sites[site] = true
	return !again
}
