package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestKilledUnderLoad(t *testing.T) {
	t.Parallel()
	const seed, kills = 7, 6
	t.Logf("seed %d", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	s := serve(t, "--log-size", "16MiB") // small enough for snapshots on the way
	c := s.client()
	load := harness.StartLoad(t, c, seed, 1000)
	for range kills {
		before, _ := load.Counts()
		point := before + 200 + rng.IntN(3000)
		harness.Eventually(t, func() error {
			if acked, _ := load.Counts(); acked < point {
				return fmt.Errorf("%d of %d entries acknowledged", acked, point)
			}
			return nil
		})
		s.Kill()
		s.start()
	}
	load.Stop()
	harness.Eventually(t, func() error { return load.Audit(t.Context()) })
	if epochs := harness.Verify(t, c); len(epochs) != 1 || epochs[0].Equal < 1000 {
		t.Errorf("want one epoch of many events, got %+v", epochs)
	}
	awaitBucket(t, c)
	equal(t, "exit code of a clean stop", s.Stop(), 0)
}

// The test ticks while the hub is down, so that however long that lasts it is no gap, which would
// start the threshold again.
func TestKilledInTheMiddleOfAThreshold(t *testing.T) {
	t.Parallel()
	s := newServed(t)
	s.external = harness.URLs(harness.StartNATS(t, 1))
	s.start()
	c := s.client()
	var ticking sync.WaitGroup
	t.Cleanup(ticking.Wait)
	ticking.Go(func() {
		for retry.Sleep(t.Context(), time.Second) == nil {
			_ = c.Publish(t.Context(), events.Entry{Payload: &events.Tick{}}) // it fails only as the test ends
		}
	})
	policy := patient()
	policy.Payload.(*events.Policy).FailureThreshold = new(events.Duration(2 * time.Second))
	harness.Publish(t, c, policy, harness.Probe("a", events.True), harness.Probe("a", events.False))
	failingSince := time.Now()
	s.Kill()
	s.start()
	time.Sleep(time.Until(failingSince.Add(2 * time.Second)))
	harness.Publish(t, c, harness.Probe("a", events.False), harness.Probe("marker", events.True))
	harness.AwaitCondition(t, c, "marker", events.ConditionReady, events.True)

	var seen []events.Status
	for _, e := range stored(t, c) {
		if health, ok := e.(*events.HealthEvent); ok && health.Cluster == "a" {
			seen = append(seen, health.Condition(events.ConditionReady).Status)
		}
	}
	equal(t, "Ready", fmt.Sprint(seen), "[True False]") // one probe is enough, since the first False is remembered
	harness.Verify(t, c)
}

func TestBadPayloadsAreRejectedOnceAndTheHubGoesOn(t *testing.T) {
	t.Parallel()
	s := serve(t)
	c := s.client()
	bad := []struct {
		subject string
		data    []byte
		want    string
	}{
		{"in.a.probe", nil, "empty"},
		{"in.a.probe", []byte("\x81\xa6status\xa4Tr"), "truncated"},
		{"in.a.probe", append([]byte("\x81\xa1x"), bytes.Repeat([]byte{0x91}, 400<<10)...), "nesting"},
		{"in.a.probe", []byte(`{"x":` + strings.Repeat("[", 400<<10)), "nesting"},
		{"in.a.endpoints", []byte("\x81\xa9endpoints\xdd\xff\xff\xff\xff"), "declares"},
		{"in.a.node", []byte(`{"name":"n","allocatable":{"cpu":"1e-999999999"}}`), "exponent"},
		{"in.a.probe", bytes.Repeat([]byte(" "), 600<<10), "512 KiB"},
		{"in.A_B.probe", []byte(`{"status":"True"}`), "cluster"},
		{"ctl.probe", []byte(`{"status":"True"}`), "type"},
	}
	for _, b := range bad {
		_, err := c.JetStream().Publish(t.Context(), "fleet.main."+b.subject, b.data)
		harness.Must(t, err)
	}
	for _, cluster := range []string{"before", "after"} {
		harness.Eventually(t, func() error { // as the stock nats command line sends it
			_, err := c.JetStream().Conn().Request("fleet.main.in."+cluster+".probe", []byte(`{"status":"True"}`), 5*time.Second)
			return err
		})
		harness.AwaitCondition(t, c, cluster, events.ConditionReady, events.True)
		s.Kill()
		s.start()
	}
	var reasons []string
	for _, e := range stored(t, s.client()) {
		if rejected, ok := e.(*events.RejectedEvent); ok {
			reasons = append(reasons, rejected.Error)
		}
	}
	if len(reasons) != len(bad) {
		t.Fatalf("rejected: %q", reasons)
	}
	for i, b := range bad {
		contains(t, reasons[i], b.want)
	}
	harness.Verify(t, s.client())
}

func TestServeRefusesInOneLine(t *testing.T) {
	t.Parallel()
	running := serve(t)
	for name, c := range map[string]struct {
		change func(*served)
		want   string
	}{
		"folder in use":     {func(s *served) { s.data = running.data }, "in use by another fleetstream"},
		"NATS port in use":  {func(s *served) { s.listen = running.listen }, "address already in use"},
		"HTTP port in use":  {func(s *served) { s.http = running.http }, "address already in use"},
		"unwritable folder": {func(s *served) { s.data = filepath.Join(writeFile(t, "file", ""), "data") }, "cannot write the data folder"},
		"newer folder": {func(s *served) {
			harness.Must(t, os.WriteFile(filepath.Join(s.data, "format.json"), []byte(`{"format":999}`), 0o600))
		}, "upgrade fleetstream"},
	} {
		s := newServed(t)
		c.change(s)
		r := s.cli.Run(s.args()...)
		fails(t, r, 1, c.want)
		equal(t, name+": lines of "+r.Stderr, strings.Count(r.Stderr, "\n"), 1)
	}
	running.Stop()
	fails(t, running.cli.Run(append(running.args(), "--encoding", "json")...), 1, "created with --encoding msgpack")
}
