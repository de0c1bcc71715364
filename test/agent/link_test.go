package agent_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// startPair returns a NATS cluster of two servers, each of which advertises the other to its clients.
func startPair(t *testing.T) (first, second *server.Server) {
	start := func(routes ...*url.URL) *server.Server {
		s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, Routes: routes,
			Cluster: server.ClusterOpts{Name: "pair", Host: "127.0.0.1", Port: -1}})
		harness.Must(t, err)
		s.Start()
		t.Cleanup(s.Shutdown)
		if !s.ReadyForConnections(harness.Deadline) {
			t.Fatal("NATS did not start")
		}
		return s
	}
	first = start()
	return first, start(&url.URL{Scheme: "nats", Host: first.ClusterAddr().String()})
}

func TestAdvertisedServersAreDialledOnlyWhenTheGivenOneStaysAway(t *testing.T) {
	first, _ := startPair(t)
	balancer := harness.StartProxy(t, first.Addr().String())
	reconnected := make(chan string, 16)
	c, err := client.Connect(client.Config{URL: balancer.Address(), Wait: true}, nats.ReconnectHandler(func(nc *nats.Conn) { reconnected <- nc.ConnectedUrl() }))
	harness.Must(t, err)
	defer c.Close()
	harness.Eventually(t, func() error {
		if known := c.JetStream().Conn().DiscoveredServers(); len(known) < 2 {
			return fmt.Errorf("knows of %q", known)
		}
		return nil
	})
	for range 3 {
		balancer.Cut()
		balancer.Mend()
		if to := <-reconnected; to != "nats://"+balancer.Address() {
			t.Fatalf("after a drop it went round the balancer, to %s", to)
		}
	}
	balancer.Cut()
	select {
	case <-reconnected:
	case <-time.After(harness.Deadline):
		t.Error("it never turned to the advertised servers")
	}
}

func TestAHubThatIsSlowToGreetIsNotTakenForATLSProxy(t *testing.T) {
	h := startTLSHub(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer listener.Close()
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", h.address)
		if err != nil {
			return
		}
		defer far.Close()
		_, _ = io.CopyN(far, near, 1) // the greeting is held back until the client has spoken
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}()
	site := harness.Connect(t, client.Config{URL: "tls://" + listener.Addr().String(), Creds: h.creds})
	harness.Publish(t, site, harness.Probe(cluster, events.True))
}
