//go:build real

package agent_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

func awaitListener(t *testing.T, address string) {
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// agentOfADeadCluster needs no API server, and soon tells the hub so.
func agentOfADeadCluster(t *testing.T, name string, args ...string) *exec.Cmd {
	return exec.Command(harness.Binary(t, "fleetstream-agent"),
		append(args, "--cluster", name, "--data", t.TempDir(), "--kubeconfig", kubeconfigFor(t, "http://"+harness.FreeAddress(t)))...)
}

func TestRealTLSThatHAProxyEnds(t *testing.T) {
	h, address := harness.StartHub(t), harness.FreeAddress(t)
	cert, key, ca := harness.Certificate(t)
	harness.Must(t, os.Rename(key, cert+".key"))
	harness.Start(t, exec.Command("haproxy", "-db", "-f", writeFile(t, fmt.Sprintf(
		"global\n maxconn 100\nlisten nats\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n bind %s ssl crt %s\n server hub %s\n", address, cert, h.Config.Listen))))
	awaitListener(t, address)

	harness.Start(t, agentOfADeadCluster(t, cluster, "--nats", "tls://"+address, "--ca", ca))
	harness.AwaitCondition(t, harness.Connect(t, client.Config{URL: "tls://" + address, CA: ca}), cluster, events.ConditionReady, events.False)
	if _, err := client.Connect(client.Config{URL: "tls://" + address}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with a certificate that it does not trust: %v", err)
	}
	if _, err := client.Connect(client.Config{URL: "tls://" + h.Config.Listen, CA: ca}); err == nil {
		t.Error("tls:// reached a hub that has no TLS")
	}
}

func TestRealTheAgentDialsThroughHTTPSProxy(t *testing.T) {
	h, address := harness.StartHub(t), harness.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	_, hubPort, _ := net.SplitHostPort(h.Config.Listen)
	proxy := harness.Start(t, exec.Command("tinyproxy", "-d", "-c", writeFile(t, fmt.Sprintf(
		"Listen 127.0.0.1\nPort %s\nTimeout 60\nMaxClients 10\nLogLevel Connect\nConnectPort %s\nBasicAuth shop secret\n", port, hubPort))))
	awaitListener(t, address)

	// Go never asks a proxy for an address that it knows for loopback. It does not know this spelling.
	hub := "127.1:" + hubPort
	agent := agentOfADeadCluster(t, cluster, "--nats", "nats://"+hub)
	agent.Env = []string{"HTTPS_PROXY=http://shop:secret@" + address}
	harness.Start(t, agent)
	harness.AwaitCondition(t, h.Client(), cluster, events.ConditionReady, events.False)
	proxy.Stdout.Await(t, "CONNECT "+hub)
}

func TestRealOneAPIServerOfTwoShutsDownGracefully(t *testing.T) {
	h, k := harness.StartHub(t), harness.StartKube(t)
	leaving, balanced := harness.FreeAddress(t), harness.FreeAddress(t)
	replica := k.StartReplica(leaving, "--shutdown-delay-duration=10m")
	// The balancer prefers the server that will leave for as long as that is ready, and cuts no connection.
	balancer := harness.Start(t, exec.Command("haproxy", "-db", "-f", writeFile(t, fmt.Sprintf(
		"global\n maxconn 100\nlisten kube\n mode tcp\n timeout connect 5s\n timeout client 5m\n timeout server 5m\n bind %s\n"+
			" option httpchk GET /readyz\n default-server check check-ssl verify none inter 2s fall 1\n server leaving %s\n server staying %s backup\n",
		balanced, leaving, strings.TrimPrefix(k.URL, "https://")))))
	awaitListener(t, balanced)
	admin, err := os.ReadFile(k.Kubeconfig)
	harness.Must(t, err)
	s := &scene{T: t, hub: h.Client()}
	startAgent(t, "--nats", h.NATSURL(), "--data", t.TempDir(), "--interval", "100ms",
		"--kubeconfig", writeFile(t, strings.Replace(string(admin), k.URL, "https://"+balanced, 1)))
	harness.AwaitCondition(t, s.hub, cluster, events.ConditionReady, events.True)

	replica.Signal(syscall.SIGTERM)
	balancer.Stderr.Await(t, "kube/leaving is DOWN")
	live := func(p events.Payload) bool {
		probe, ok := p.(*events.Probe)
		return ok && probe.Status == events.True
	}
	before := s.count(live)
	harness.Eventually(t, func() error {
		if n := s.count(live) - before; n < 20 {
			return fmt.Errorf("only %d probes were True while one server was shutting down", n)
		}
		return nil
	})
}
