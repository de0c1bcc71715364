// Package interop_test reads and writes with other people's clients.
package interop_test

import (
	"fmt"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding/spec"
	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

func inEachEncoding(t *testing.T, test func(*testing.T, *harness.Hub)) {
	for _, encoding := range []events.Encoding{events.Msgpack, events.JSON} {
		t.Run(string(encoding), func(t *testing.T) {
			t.Parallel()
			test(t, harness.StartHub(t, func(cfg *hub.Config) { cfg.Streams.Encoding = encoding }))
		})
	}
}

// readBinaryMode lets the SDK parse each header as the attribute that its name gives.
func readBinaryMode(t *testing.T, msg *nats.Msg) event.Event {
	versions := spec.WithPrefix("ce-")
	version := versions.Version(msg.Header.Get(versions.PrefixedSpecVersionName()))
	if version == nil {
		t.Fatalf("no known version in %v", msg.Header)
	}
	ce := event.Event{Context: version.NewContext(), DataEncoded: msg.Data}
	for _, attribute := range version.Attributes() {
		if value := msg.Header.Get(attribute.PrefixedName()); value != "" {
			harness.Must(t, attribute.Set(ce.Context, value))
		}
	}
	return ce
}

func TestTheCloudEventsSDKReadsOurEvents(t *testing.T) {
	inEachEncoding(t, func(t *testing.T, h *harness.Hub) {
		c := h.Client()
		js, err := c.JetStream().Conn().JetStream()
		harness.Must(t, err)
		sub, err := js.SubscribeSync("fleet.main.status.>")
		harness.Must(t, err)
		harness.Publish(t, c, harness.Probe("shop-12.eu", events.True))

		for seen := map[string]bool{}; !seen["fleetstream.health"] || !seen["fleetstream.group"]; {
			msg, err := sub.NextMsg(harness.Deadline)
			harness.Must(t, err)
			ce := readBinaryMode(t, msg)
			harness.Must(t, ce.Validate())
			e, err := events.DecodeEvent(ce.Data())
			harness.Must(t, err)
			head := e.Head()
			if ce.ID() != fmt.Sprintf("%d-%d", head.Epoch, head.Seq) || ce.Type() != "fleetstream."+string(head.Type) ||
				ce.Source() != "/fleet/main" || ce.Subject() != head.Cluster || !ce.Time().Equal(head.Time) ||
				ce.DataContentType() != "application/"+string(h.Config.Streams.Encoding) {
				t.Fatalf("%+v was read as\n%s", head, ce.Context)
			}
			seen[ce.Type()] = true
		}
	})
}
