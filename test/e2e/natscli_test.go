//go:build real

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestRealProbeFromTheStockNATSCommandInTheReadme(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(harness.Root(), "README.md"))
	harness.Must(t, err)
	words := regexp.MustCompile(`(?m)^nats (request) (\S+) '(.*)'`).FindStringSubmatch(string(readme))
	if words == nil {
		t.Fatal("the README shows no nats request")
	}
	h := harness.StartHub(t)
	out, err := exec.Command("nats", append([]string{"--no-context", "--server", h.NATSURL()}, words[1:]...)...).CombinedOutput()
	harness.Must(t, err)
	contains(t, string(out), "FLEET_LOG_main")
	harness.AwaitCondition(t, h.Client(), events.ParseAddress(words[2]).Token, events.ConditionReady, events.True)
}
