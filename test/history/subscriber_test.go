package history

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestTheExampleProjectionRunsAsAnotherModule(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"main.go": string(must(os.ReadFile(filepath.Join(harness.Root(), "docs/examples/projection/main.go")))),
		"go.mod":  "module example.com/down\n\ngo 1.26.0\n",
		"go.work": fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", harness.Root()),
	} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "down", ".")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK="+filepath.Join(dir, "go.work"))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	h, file := newScript().instant().probe(0, "old", "False").probe(0, "fine", "True").hub(t), filepath.Join(dir, "down.json")
	c := h.Client()
	start := func() *harness.Process {
		return harness.Start(t, exec.Command(filepath.Join(dir, "down"), "-nats", h.NATSURL(), "-file", file))
	}
	await := func(down string) {
		harness.Eventually(t, func() error {
			if data, _ := os.ReadFile(file); !strings.Contains(string(data), `"down":`+down) {
				return fmt.Errorf("the file holds %s, want %s", data, down)
			}
			return nil
		})
	}
	first := start()
	await(`{"old":"ClusterNotReady"}`)
	first.Kill()
	equal(t, "what the first run printed", first.Stdout.String(), "")

	// With a cursor, SkipHistory skips nothing: a failure that is over by now still arrives.
	harness.Publish(t, c, harness.Probe("fine", events.False), harness.Probe("fine", events.True), harness.Probe("old", events.True))
	harness.AwaitCondition(t, c, "old", events.ConditionReady, events.True)
	start().Stdout.Await(t, "fine has just failed")
	await(`{}`)
}

func TestReadEndsWhenTheStreamStopsInsideAReset(t *testing.T) {
	t.Parallel()
	url := harness.URLs(harness.StartNATS(t, 1))
	h := harness.StartHub(t, func(cfg *hub.Config) { cfg.NATS.URL = url })
	c := h.Client()
	harness.Publish(t, c, harness.Probe("a", events.True))
	harness.AwaitCondition(t, c, "a", events.ConditionReady, events.True)
	h.Stop()

	whole := must(c.State(t.Context(), "")).Cursor.Seq
	for _, e := range []events.Event{
		&events.ResetEvent{Header: events.Header{Seq: whole + 1, Type: events.TypeReset}, Count: 3},
		&events.HealthEvent{Header: events.Header{Seq: whole + 2, Type: events.TypeHealth, Cluster: "a"}},
	} {
		must(c.JetStream().Publish(t.Context(), events.EventSubject(c.Shard(), e), must(events.Msgpack.EncodeEvent(e))))
	}

	ctx, cancel := context.WithTimeout(t.Context(), harness.Deadline)
	defer cancel()
	var last uint64
	for batch, err := range c.Read(ctx, client.From(1)) {
		harness.Must(t, err)
		last = batch.Cursor.Seq
	}
	equal(t, "the last event read", last, whole)
}
