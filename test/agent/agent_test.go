// Package agent_test runs the real agent binary, and the client's outbox, against real hubs.
package agent_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"k8s.io/client-go/util/cert"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

const cluster = "shop-12"

func startAgent(t testing.TB, args ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, exec.Command(harness.Binary(t, "fleetstream-agent"), append([]string{"--cluster", cluster}, args...)...))
}

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tlsHub is a hub on a NATS server that takes TLS, both plain and under WebSocket.
type tlsHub struct {
	client        *client.Client
	address, wss  string
	authorityFile string
}

func startTLSHub(t testing.TB) tlsHub {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	harness.Must(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	harness.Must(t, err)
	secure := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), TLSConfig: secure, TLSTimeout: 30,
		Websocket: server.WebsocketOpts{Host: "127.0.0.1", Port: -1, TLSConfig: secure},
	})
	harness.Must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(harness.Deadline) {
		t.Fatal("NATS did not start")
	}
	cfg := client.Config{URL: s.ClientURL(), CA: writeFile(t, string(chain))}
	harness.StartHub(t, func(c *hub.Config) { c.NATS, c.Streams.LogBytes, c.Streams.StatusBytes = cfg, 64<<20, 64<<20 })
	return tlsHub{harness.Connect(t, cfg), s.Addr().String(), s.WebsocketURL(), cfg.CA}
}

func kubeconfigFor(t testing.TB, url string) string {
	return writeFile(t, fmt.Sprintf(`{"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": %q}}],
		"contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, url))
}

func TestAgentReportsADeadAPIServerOverWebSocket(t *testing.T) {
	h, health := startTLSHub(t), harness.FreeAddress(t)
	api := httptest.NewServer(http.NotFoundHandler())
	api.Close()
	args := []string{"--nats", h.wss, "--ca", h.authorityFile, "--kubeconfig", kubeconfigFor(t, api.URL), "--data", t.TempDir()}
	agent := startAgent(t, append(args, "--http", health, "--watch", "deployments", "--requests")...)

	ready := harness.AwaitCondition(t, h.client, cluster, events.ConditionReady, events.False).Condition(events.ConditionReady)
	if ready.Reason != events.ReasonNotReachable || !strings.HasPrefix(h.wss, "wss://") {
		t.Errorf("over %s: %+v", h.wss, ready)
	}
	harness.Eventually(t, func() error {
		_, err := harness.Get("http://" + health + "/healthz")
		return err
	})
	if second := startAgent(t, args...); second.Wait() != 1 || !strings.Contains(second.Stderr.String(), "another process") {
		t.Errorf("a second agent on the folder: exit %d, %s", second.Wait(), &second.Stderr)
	}
	if code := agent.Stop(); code != 0 {
		t.Errorf("exit %d on SIGTERM", code)
	}
}

func TestAgentSaysWhyItHasNoLink(t *testing.T) {
	untrusted := startTLSHub(t)
	locked, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, Authorization: "token"})
	harness.Must(t, err)
	locked.Start()
	defer locked.Shutdown()
	if !locked.ReadyForConnections(harness.Deadline) {
		t.Fatal("NATS did not start")
	}
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	for url, words := range map[string]string{"tls://" + untrusted.address: "certificate", locked.ClientURL(): "the hub refuses"} {
		agent := startAgent(t, "--nats", url, "--kubeconfig", kubeconfigFor(t, api.URL), "--data", t.TempDir())
		harness.Eventually(t, func() error {
			if log := strings.ToLower(agent.Stderr.String()); !strings.Contains(log, words) {
				return fmt.Errorf("no %q in the log", words)
			}
			return nil
		})
		if code := agent.Stop(); code != 0 {
			t.Errorf("exit %d: it should have kept trying", code)
		}
	}
}

func TestAClientsOutboxOutlivesTheProgramAndAnOutage(t *testing.T) {
	h := harness.StartHub(t)
	link := harness.StartProxy(t, h.Config.Listen)
	link.Cut()
	c := harness.Connect(t, client.Config{URL: "nats://" + link.Address(), Wait: true})
	cfg := client.OutboxConfig{Dir: t.TempDir(), Cluster: cluster}
	box, err := c.OpenOutbox(cfg)
	harness.Must(t, err)
	harness.Must(t, box.Add(&events.Check{Name: "Printer", Status: events.True}, &events.Check{Name: "Printer", Status: events.False}))
	if err := box.Add(&events.Check{Name: "Printer"}); !errors.Is(err, client.ErrRefused) || box.Len() != 1 {
		t.Errorf("an invalid check gave %v, and %d entries wait", err, box.Len())
	}
	harness.Must(t, box.Close())

	box, err = c.OpenOutbox(cfg)
	harness.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- box.Run(ctx) }()
	link.Mend()
	harness.AwaitCondition(t, h.Client(), cluster, "Printer", events.False)
	cancel()
	harness.Must(t, errors.Join(<-done, box.Close()))
}
