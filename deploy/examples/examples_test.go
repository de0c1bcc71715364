package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/input"
	"github.com/fleetstream/fleetstream/processors"
)

// start is an hour before the window in maintenance.yaml.
var start = time.Date(2030, 1, 15, 0, 0, 0, 0, time.UTC)

// timeline folds an example file, then entries, and keeps the latest conditions.
type timeline struct {
	t          *testing.T
	fold       *processors.Fold
	reader     *input.Reader
	now        time.Time
	conditions map[string][]events.Condition // by cluster, or "group/" and its name
}

func load(t *testing.T, file string) *timeline {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	l := &timeline{t, processors.New(processors.Options{}), input.NewReader(input.Options{}), start, map[string][]events.Condition{}}
	return l.send("%s", text)
}

func (l *timeline) send(format string, args ...any) *timeline {
	l.t.Helper()
	for item, err := range l.reader.Read("example", strings.NewReader(fmt.Sprintf(format, args...))) {
		if err != nil || item.Err != nil {
			l.t.Fatalf("line %d: %v %v", item.Line, err, item.Err)
		}
		item.Record.Time = l.now
		l.keep(l.fold.Apply(item.Record))
	}
	return l
}

func (l *timeline) keep(stream []events.Event) {
	for _, e := range stream {
		switch e := e.(type) {
		case *events.HealthEvent:
			l.conditions[e.Cluster] = e.Conditions
		case *events.GroupEvent:
			l.conditions["group/"+e.Group] = e.Conditions
		case *events.RejectedEvent:
			l.t.Errorf("rejected: %s", e.Error)
		}
	}
}

func (l *timeline) at(offset time.Duration) *timeline {
	l.now = start.Add(offset)
	l.keep(l.fold.AdvanceTo(l.now))
	return l
}

func (l *timeline) register(cluster, labels string) *timeline {
	return l.send("{type: register, cluster: %s, labels: {%s}}", cluster, labels)
}

func (l *timeline) probe(cluster string, up bool) *timeline {
	return l.send("{type: probe, cluster: %s, status: %t}", cluster, up)
}

// object sends an object with conditions such as "Ready=True".
func (l *timeline) object(cluster, kind string, conditions ...string) *timeline {
	for i, c := range conditions {
		conditions[i] = "{type: " + strings.Replace(c, "=", ", status: ", 1) + "}"
	}
	return l.send("{type: object, cluster: %s, kind: %s, name: a, conditions: [%s]}", cluster, kind, strings.Join(conditions, ", "))
}

func (l *timeline) want(owner, want string) *timeline {
	l.t.Helper()
	for _, c := range l.conditions[owner] {
		if c.Type+"="+string(c.Status) == want {
			return l
		}
	}
	l.t.Errorf("at %v %s lacks %s: %+v", l.now.Sub(start), owner, want, l.conditions[owner])
	return l
}

func TestEveryExampleLoads(t *testing.T) {
	files, err := filepath.Glob("*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("%d examples: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) { load(t, file) })
	}
}

func TestGraces(t *testing.T) {
	for _, c := range []struct {
		file, kind, condition string
		grace                 time.Duration
	}{
		{"flux.yaml", "Kustomization", "Ready", 10 * time.Minute},
		{"flux.yaml", "HelmRelease", "Ready", 15 * time.Minute},
		{"flux.yaml", "GitRepository", "Ready", time.Hour},
		{"flux.yaml", "OCIRepository", "Ready", time.Hour},
		{"tailscale.yaml", "Connector", "ConnectorReady", time.Minute},
		{"tailscale.yaml", "ProxyGroup", "ProxyGroupAvailable", time.Minute},
	} {
		l := load(t, c.file).object("a", c.kind, c.condition+"=True").object("a", c.kind, c.condition+"=False")
		l.at(c.grace-time.Second).want("a", c.kind+"Ready=True")
		l.at(c.grace+time.Second).want("a", c.kind+"Ready=False")
	}
}

func TestFlux(t *testing.T) {
	l := load(t, "flux.yaml").register("first", "ring: canary").probe("first", true)
	l.object("untested", "HelmRelease", "Ready=True", "Released=True").want("untested", "HelmReleaseReady=True")
	l.object("failed", "HelmRelease", "Ready=True", "Released=True", "TestSuccess=False").want("failed", "HelmReleaseReady=False")
	l.object("stalled", "Kustomization", "Ready=True", "Stalled=True").want("stalled", "KustomizationReady=False")

	l.object("first", "GitRepository", "Ready=True").object("first", "GitRepository", "Ready=False")
	l.object("first", "Kustomization", "Ready=True").object("first", "Kustomization", "Ready=False").want("first", "KustomizationReady=False")
	l.at(2*time.Second).want("group/canary", "Healthy=False")
	l.at(30*time.Minute).want("first", "GitRepositoryReady=True")
}

func TestTailscale(t *testing.T) {
	l := load(t, "tailscale.yaml")
	l.object("a", "ProxyGroup", "ProxyGroupReady=False", "ProxyGroupAvailable=True").want("a", "ProxyGroupReady=True")
	l.send("{type: object, cluster: a, kind: ProxyClass, name: a, generation: 2, conditions: [{type: ProxyClassReady, status: True, observedGeneration: 1}]}")
	l.want("a", "ProxyClassReady=True")
}

func TestSlowLinksMayBeSilentForLonger(t *testing.T) {
	l := load(t, "slow-links.yaml")
	carriers := []string{"fibre", "lte", "satellite"}
	for _, carrier := range carriers {
		l.register(carrier, "carrier: "+carrier).probe(carrier, true)
	}
	for i, limit := range []time.Duration{40 * time.Second, 2 * time.Minute, 5 * time.Minute} {
		l.at(limit-time.Second).want(carriers[i], "Ready=True")
		l.at(limit+time.Second).want(carriers[i], "Ready=Unknown")
	}
}

func TestSatelliteThresholds(t *testing.T) {
	l := load(t, "slow-links.yaml").register("a", "carrier: satellite").probe("a", true).probe("a", false)
	l.at(119*time.Second).probe("a", false).want("a", "Ready=True")
	l.at(121*time.Second).probe("a", false).want("a", "Ready=False").probe("a", true)
	l.at(180*time.Second).probe("a", true).want("a", "Ready=False")
	l.at(182*time.Second).probe("a", true).want("a", "Ready=True")
}

func TestACarrierOutageDisruptsItsGroup(t *testing.T) {
	l := load(t, "slow-links.yaml")
	for i := range 10 {
		name := fmt.Sprint("shop-", i)
		l.register(name, "carrier: lte").probe(name, true)
	}
	l.at(3*time.Minute).want("group/lte", "Disrupted=True").want("group/satellite", "Disrupted=False")
}

func TestMaintenance(t *testing.T) {
	l := load(t, "maintenance.yaml").register("north", "region: eu-north").register("west", "region: eu-west")
	l.at(59*time.Minute).want("north", "Maintenance=False")
	l.at(61*time.Minute).probe("north", false).want("north", "Maintenance=True").want("north", "Ready=False").want("west", "Maintenance=False")
	l.at(179*time.Minute).want("north", "Maintenance=True")
	l.at(181*time.Minute).want("north", "Maintenance=False")
}
