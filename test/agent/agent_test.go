// Package agent_test runs the real agent binary, and the client's outbox, against real hubs.
package agent_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

const cluster = "shop-12"

func startAgent(t testing.TB, args ...string) *harness.Process {
	t.Helper()
	if !slices.Contains(args, "--creds") {
		args = append(args, "--cluster", cluster)
	}
	return harness.Start(t, exec.Command(harness.Binary(t, "fleetstream-agent"), args...))
}

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tlsHub takes TLS, both plain and under WebSocket, and has the site enrolled in a shard of its own.
type tlsHub struct {
	client       *client.Client
	address, wss string
	creds        string
}

func startTLSHub(t testing.TB) tlsHub {
	t.Helper()
	const shard = "eu"
	h := harness.StartHub(t, func(c *hub.Config) {
		c.Shards, c.Security.Auth, c.Security.WebSocket = []string{shard}, true, "127.0.0.1:0"
		c.Security.Cert, c.Security.Key, c.Security.CA = harness.Certificate(t)
	})
	admin, creds := filepath.Join(h.Config.Data, "admin.creds"), filepath.Join(t.TempDir(), "site.creds")
	h.CLI().OK("enroll", cluster, "--shard", shard, "--creds", admin, "--out", creds)
	return tlsHub{harness.Connect(t, client.Config{URL: h.NATSURL(), Creds: admin, Shard: shard}), h.Config.Listen, h.WebSocketURL(), creds}
}

func kubeconfigFor(t testing.TB, url string) string {
	return writeFile(t, fmt.Sprintf(`{"current-context": "c", "clusters": [{"name": "c", "cluster": {"server": %q}}],
		"contexts": [{"name": "c", "context": {"cluster": "c"}}]}`, url))
}

func TestAgentReportsADeadAPIServerOverWebSocket(t *testing.T) {
	h, health := startTLSHub(t), harness.FreeAddress(t)
	api := httptest.NewServer(http.NotFoundHandler())
	api.Close()
	args := []string{"--nats", h.wss, "--creds", h.creds, "--kubeconfig", kubeconfigFor(t, api.URL), "--data", t.TempDir()}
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
	for _, mismatch := range []string{"--cluster=other", "--shard=main"} {
		if wrong := startAgent(t, append(args, mismatch)...); wrong.Wait() != 2 || !strings.Contains(wrong.Stderr.String(), "--creds") {
			t.Errorf("%s: exit %d, %s", mismatch, wrong.Wait(), &wrong.Stderr)
		}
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
