//go:build real

package interop_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestRealNodeExample(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"package.json", ".npmrc", "follow.js"} {
		data, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "examples", "node", name))
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	install := exec.Command("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline")
	install.Dir = dir
	if code := harness.Start(t, install).Wait(); code != 0 {
		t.Fatalf("npm install: exit %d", code)
	}

	inEachEncoding(t, func(t *testing.T, h *harness.Hub) {
		cmd := exec.Command("node", "follow.js", "shop-12.eu")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "FLEETSTREAM_NATS="+h.NATSURL())
		node := harness.Start(t, cmd)
		await := func(state string) {
			line := regexp.MustCompile(`(?m)^\d{4}-\S+Z shop-12\.eu ` + state + `$`)
			harness.Eventually(t, func() error {
				if out := node.Stdout.String(); !line.MatchString(out) {
					return fmt.Errorf("no %s in %q", state, out)
				}
				return nil
			})
		}
		await("Ready=True ClusterReady")
		harness.Publish(t, h.Client(), events.Entry{Payload: &events.Remove{Cluster: "shop-12.eu"}})
		await("removed")
	})
}
