package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestANATSServerWithNoMemoryStore(t *testing.T) {
	t.Parallel()
	url := harness.URLs(harness.StartNATS(t, 1, "max_memory_store: 0"))
	h := harness.StartHub(t, func(c *hub.Config) { c.NATS.URL = url })
	report(t, h.Client(), "a")
	awaitBucket(t, h.Client())
}

func TestAJetStreamDomainBehindALeafNode(t *testing.T) {
	t.Parallel()
	centre, leaves, edge := harness.FreeAddress(t), harness.FreeAddress(t), harness.FreeAddress(t)
	for _, config := range []string{
		fmt.Sprintf("listen: %q\nleafnodes { listen: %q }\njetstream { domain: centre, store_dir: %q, max_file_store: 1TB }", centre, leaves, t.TempDir()),
		fmt.Sprintf("listen: %q\nleafnodes { remotes: [{url: \"nats://%s\"}] }\njetstream { domain: edge, store_dir: %q }", edge, leaves, t.TempDir()),
	} {
		harness.Start(t, exec.Command(harness.Binary(t, "nats-server"), "-c", writeFile(t, "nats.conf", config))).Stderr.Await(t, "Server is ready")
	}
	through := client.Config{URL: "nats://" + edge, Domain: "centre"}
	h := harness.StartHub(t, func(c *hub.Config) { c.NATS = through })
	c := harness.Connect(t, through)
	report(t, c, "a")
	awaitBucket(t, c)
	for _, args := range [][]string{{"rebuild", "kv"}, {"doctor"}, {"backup", filepath.Join(t.TempDir(), "hub.backup")}, {"replay", "--verify"}} {
		h.CLI().OK(append(args, "--js-domain", "centre")...)
	}
}

func TestFilesThatAreNoSuchThingAreRefusedInFewLines(t *testing.T) {
	t.Parallel()
	cli := harness.StartHub(t).CLI()
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	for _, c := range []struct{ args, text, want string }{
		{"publish -f -", string(noise), "not a text file"},
		{"publish -f -", strings.Repeat(`{"type":"nothing"}`+"\n", 5000), "5000 entries were refused"},
		{"enroll -f - --out " + t.TempDir(), "name" + strings.Repeat(",", 300_000) + "x\n", "512 columns"},
		{"enroll -f - --out " + t.TempDir(), "name\n" + strings.Repeat("Not Valid\n", 3_000_000), "over 100 rows are bad"},
	} {
		r := cli.Input(c.text).Run(strings.Fields(c.args)...)
		fails(t, r, 1, c.want)
		equal(t, "few lines", strings.Count(r.Stderr, "\n") < 110, true)
	}
}
