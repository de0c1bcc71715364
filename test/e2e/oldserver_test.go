//go:build real

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/test/harness"
)

func TestRealAServerWithoutAtomicBatchesIsRefused(t *testing.T) {
	address := harness.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	harness.Start(t, exec.Command("nats-server-2.11", "-js", "-sd", t.TempDir(), "-a", host, "-p", port)).Stderr.Await(t, "Server is ready")
	s := newServed(t)
	s.external = "nats://" + address
	fails(t, s.cli.Run(s.args()...), 1, "upgrade nats-server to 2.12.0")
}
