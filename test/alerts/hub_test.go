//go:build real

// Package alerts_test runs hubs, and a simulated timeline, against a real Alertmanager.
package alerts_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/broker"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

func remove(cluster string) events.Entry {
	return events.Entry{Payload: &events.Remove{Cluster: cluster}}
}

// decisive lets one probe move Ready, and keeps silence out of a test.
var decisive = events.Entry{Payload: &events.Policy{
	Name: "decisive", SuccessThreshold: new(events.Duration), FailureThreshold: new(events.Duration), SilenceLimit: new(events.Duration(time.Hour)),
}}

func awaitMetric(t *testing.T, h *harness.Hub, line string) {
	t.Helper()
	harness.Eventually(t, func() error {
		text, err := harness.Get(h.HTTPURL() + "/metrics")
		if !strings.Contains(text, "\n"+line+"\n") {
			return fmt.Errorf("no metric %s (error: %w)", line, err)
		}
		return nil
	})
}

// Each step ends with a page for a new fault, which shows that the step itself caused none.
func TestRealFailoverRestartRebuildAndResyncPageNobody(t *testing.T) {
	t.Parallel()
	am := harness.StartAlertmanager(t)
	nats, err := broker.Start(broker.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Sync: time.Minute})
	harness.Must(t, err)
	t.Cleanup(nats.Stop)
	external := func(cfg *hub.Config) {
		cfg.NATS.URL, cfg.Observe = nats.URL(), hub.Observe{Alertmanagers: []string{am.URL}, ExternalURL: "https://fleet.example/"}
	}
	first, standby := harness.StartHub(t, external), harness.StartHub(t, external)
	c := harness.Connect(t, client.Config{URL: nats.URL()})
	fail := func(cluster string, others ...string) {
		t.Helper()
		harness.Publish(t, c, harness.Probe(cluster, events.False))
		am.AwaitPages(append(others, "FleetClusterNotReady "+cluster+" firing")...)
	}
	harness.Publish(t, c, decisive, events.Entry{Payload: &events.Register{Cluster: "stays", Labels: map[string]string{"region": "eu"}}})
	fail("stays")
	before := am.Firing()[0]
	if before.Labels["region"] != "eu" || before.GeneratorURL != "https://fleet.example/clusters/stays" {
		t.Errorf("got %#v", before)
	}
	fail("known")
	first.CLI().OK("ack", "known", "--for", "1h") // which must hold through all that follows
	am.AwaitPages("FleetClusterNotReady known resolved")
	awaitMetric(t, standby, fmt.Sprintf(`fleetstream_alerts_sent_total{alertmanager=%q,shard="main"} 0`, am.URL))

	first.Stop()
	fail("after-failover")

	standby.Stop()
	harness.Publish(t, c, harness.Probe("after-failover", events.True), harness.Probe("blip", events.False), harness.Probe("blip", events.True))
	first.Start()
	fail("after-restart", "FleetClusterNotReady after-failover resolved")

	first.CLI().OK("rebuild")
	first.CLI().OK("replay")
	fail("after-rebuild")

	first.Stop()
	first.Config.Rules = 1000
	first.Start()
	awaitMetric(t, first, `fleetstream_resyncs_total{shard="main"} 1`)
	harness.Publish(t, c, remove("after-restart"), remove("after-rebuild"))
	am.AwaitPages("FleetClusterNotReady after-restart resolved", "FleetClusterNotReady after-rebuild resolved")
	if after := am.Firing(); len(after) != 1 || !after[0].StartsAt.Equal(before.StartsAt) {
		t.Errorf("firing %#v, want only %#v", after, before)
	}
}

func TestRealAStuckAlertmanagerHoldsUpNothing(t *testing.T) {
	t.Parallel()
	am := harness.StartAlertmanager(t)
	stuck := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(stuck.Close)
	h := harness.StartHub(t, func(cfg *hub.Config) { cfg.Observe.Alertmanagers = []string{stuck.URL, am.URL} })
	harness.Publish(t, h.Client(), decisive, harness.Probe("a", events.False))
	am.AwaitPages("FleetClusterNotReady a firing")
	if link := am.Firing()[0].GeneratorURL; link != h.HTTPURL()+"/clusters/a" {
		t.Errorf("links to %s", link)
	}
	harness.Publish(t, h.Client(), events.Entry{Payload: &events.Maintenance{Name: "refit", Cluster: "a"}})
	am.AwaitPages("FleetClusterNotReady a resolved")
	harness.Eventually(t, h.Ready)
}
