// Package e2e uses the product as its users do: the real binary, and programs on its client.
package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// served is a hub that runs as the real binary.
type served struct {
	*harness.Process
	cli                harness.CLI
	data, listen, http string
	// external, if set, is the URL of a NATS server to use in place of the embedded one.
	external string
	flags    []string
	t        *testing.T
}

func newServed(t *testing.T, flags ...string) *served {
	s := &served{t: t, data: t.TempDir(), listen: harness.FreeAddress(t), http: harness.FreeAddress(t), flags: flags}
	s.cli = harness.NewCLI(t, "nats://"+s.listen, "http://"+s.http)
	return s
}

func serve(t *testing.T, flags ...string) *served {
	t.Helper()
	s := newServed(t, flags...)
	s.start()
	return s
}

func (s *served) args() []string {
	if s.external != "" {
		return append([]string{"serve", "--data", s.data, "--nats", s.external, "--http", s.http}, s.flags...)
	}
	return append([]string{"serve", "--data", s.data, "--listen", s.listen, "--http", s.http}, s.flags...)
}

func (s *served) start() {
	s.t.Helper()
	s.Process = s.cli.Start(s.args()...)
	harness.AwaitReady(s.t, "http://"+s.http)
}

func (s *served) client() *client.Client {
	return harness.Connect(s.t, client.Config{URL: cmp.Or(s.external, "nats://"+s.listen)})
}

// answer is the JSON of get.
type answer[T any] struct {
	Seq   uint64
	Items []T
}

func get[T any](t *testing.T, cli harness.CLI, args ...string) answer[T] {
	t.Helper()
	var a answer[T]
	out := cli.OK(append([]string{"get", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(out), &a); err != nil || a.Items == nil {
		t.Fatalf("get %v printed %s (%v)", args, out, err)
	}
	return a
}

func names(clusters []events.HealthEvent) string {
	var all []string
	for _, c := range clusters {
		all = append(all, c.Cluster)
	}
	return strings.Join(all, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func fails(t *testing.T, r harness.Result, code int, parts ...string) {
	t.Helper()
	equal(t, "exit code after "+r.Stderr, r.Code, code)
	contains(t, r.Stderr, parts...)
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// patient is a policy under which probes show at once, and nobody falls silent during a test.
func patient() events.Entry {
	return events.Entry{Payload: &events.Policy{
		Name: "patient", SuccessThreshold: new(events.Duration(0)), FailureThreshold: new(events.Duration(0)), SilenceLimit: new(events.Duration(1000 * time.Hour)),
	}}
}

// slice returns a service of n endpoints in one slice, with addresses from an offset.
func slice(cluster, name string, from, n int) events.Entry {
	s := &events.Slice{Namespace: "shop", Service: "till", Name: name, Ports: []events.Port{{Name: "http", Port: 8080}}}
	for i := from; i < from+n; i++ {
		s.Endpoints = append(s.Endpoints, events.Endpoint{
			Addresses: []string{fmt.Sprintf("2001:db8::%x", i+1)},
			TargetRef: &events.TargetRef{Kind: "Pod", Namespace: "shop", Name: fmt.Sprintf("till-%d", i)},
		})
	}
	return events.Entry{Cluster: cluster, Payload: s}
}

func stored(t *testing.T, c *client.Client) (all []events.Event) {
	t.Helper()
	for batch, err := range c.Read(t.Context(), client.From(1)) {
		harness.Must(t, err)
		all = append(all, batch.Events...)
	}
	return all
}

func awaitBucket(t *testing.T, c *client.Client) {
	t.Helper()
	harness.Eventually(t, func() error { return harness.BucketAgrees(t.Context(), c) })
}
