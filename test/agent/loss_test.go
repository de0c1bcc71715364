package agent_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

// stillCluster is an API server with one node that never changes, and nothing else.
func stillCluster(t *testing.T) string {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		items := ""
		if r.FormValue("watch") != "" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		} else if r.URL.Path == "/api/v1/nodes" {
			items = `{"metadata": {"name": "n1"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`
		}
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"}, "items": [%s]}`, items)
	}))
	t.Cleanup(api.Close)
	return kubeconfigFor(t, api.URL)
}

func TestARunningAgentSendsAgainWhatTheHubHasLost(t *testing.T) {
	t.Parallel()
	for _, auth := range []bool{false, true} {
		t.Run(fmt.Sprint("auth=", auth), func(t *testing.T) {
			t.Parallel()
			h := harness.StartHub(t, func(c *hub.Config) { c.Security.Auth = auth })
			cli, admin, enroll := h.CLI(), client.Config{URL: h.NATSURL()}, func() {}
			link := harness.StartProxy(t, h.Config.Listen)
			args := []string{"--nats", link.Address(), "--kubeconfig", stillCluster(t), "--data", t.TempDir(), "--interval", "100ms", "--watch", "tills"}
			if auth {
				admin.Creds = filepath.Join(h.Config.Data, "admin.creds")
				cli.Env = append(cli.Env, "FLEETSTREAM_CREDS="+admin.Creds)
				creds := filepath.Join(t.TempDir(), "site.creds")
				args, enroll = append(args, "--creds", creds), func() {
					cli.OK("enroll", cluster, "--out", creds+".new")
					harness.Must(t, os.Rename(creds+".new", creds))
				}
			}
			enroll()
			backup := filepath.Join(t.TempDir(), "backup")
			agent, c := startAgent(t, args...), harness.Connect(t, admin)
			awaitInventory := func(resent int) {
				t.Helper()
				harness.AwaitCondition(t, c, cluster, "NodeReady", events.True)
				harness.AwaitCondition(t, c, cluster, "Watching", events.False)
				if n := strings.Count(agent.Stderr.String(), "sending all state again"); n != resent {
					t.Errorf("it has sent all state again %d times, want %d", n, resent)
				}
			}
			awaitInventory(0)

			agent.Signal(syscall.SIGSTOP) // so that the backup lacks its next sync
			cli.OK("remove", cluster)
			enroll()
			cli.OK("backup", backup)
			agent.Signal(syscall.SIGCONT)
			awaitInventory(1)

			h.Stop()
			offline := harness.NewCLI(t, "", "")
			offline.OK("restore", backup, "--data", h.Config.Data, "--force")
			h.Start()
			c = harness.Connect(t, admin)
			awaitInventory(2)

			// A restart loses nothing. A second audit shows that the first has ended.
			asked, err := c.JetStream().Conn().SubscribeSync("fleet.main.hub.receipt")
			harness.Must(t, err)
			link.Cut()
			h.Stop()
			h.Start()
			for range 2 {
				harness.Eventually(t, c.JetStream().Conn().Flush)
				link.Cut()
				link.Mend()
				_, err = asked.NextMsg(harness.Deadline)
				harness.Must(t, err)
			}
			awaitInventory(2)
		})
	}
}

// A NATS server of the user's own keeps the connection of a site that was removed.
func TestAnAgentOnYourOwnNATSTakesUpANewEnrolment(t *testing.T) {
	t.Parallel()
	data, address := t.TempDir(), harness.FreeAddress(t)
	url, creds := "nats://"+address, filepath.Join(t.TempDir(), "site.creds")
	cli := harness.NewCLI(t, url, "")
	config := fmt.Sprintf("listen: %q\njetstream {store_dir: %q, max_file_store: 1TB}\n%s", address, t.TempDir(), cli.OK("nats-setup", "--data", data))
	harness.Start(t, exec.Command(harness.Binary(t, "nats-server"), "--config", writeFile(t, config)))
	harness.StartHub(t, func(c *hub.Config) { c.Data, c.NATS.URL, c.Security.Auth = data, url, true })
	admin := client.Config{URL: url, Creds: filepath.Join(data, "admin.creds")}
	cli.Env = append(cli.Env, "FLEETSTREAM_CREDS="+admin.Creds)
	cli.OK("enroll", cluster, "--out", creds)
	startAgent(t, "--nats", url, "--creds", creds, "--kubeconfig", stillCluster(t), "--data", t.TempDir(), "--interval", "100ms")
	c := harness.Connect(t, admin)
	harness.AwaitCondition(t, c, cluster, "NodeReady", events.True)

	cli.OK("remove", cluster)
	cli.OK("enroll", cluster, "--out", creds+".new")
	harness.Must(t, os.Rename(creds+".new", creds))
	harness.AwaitCondition(t, c, cluster, events.ConditionReady, events.True)
	harness.AwaitCondition(t, c, cluster, "NodeReady", events.True)
}
