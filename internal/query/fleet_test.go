package query

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func health(name, carrier string) *events.HealthEvent {
	e := &events.HealthEvent{Header: events.Header{Type: events.TypeHealth, Cluster: name}, Labels: map[string]string{"carrier": carrier, "id": name}}
	for _, conditionType := range []string{"Flapping", "Healthy", "Maintenance", "NodeReady", "Ready"} {
		e.Conditions = append(e.Conditions, events.Condition{
			Type: strings.Clone(conditionType), Status: events.True, Reason: strings.Clone("ClusterReady"), Message: strings.Repeat("m", 200),
		})
	}
	return e
}

func apply(t *testing.T, p *Fleet, reset bool, list ...events.Event) *Fleet {
	t.Helper()
	p.Apply(events.Batch{Events: list, Reset: reset})
	return p.Snapshot()
}

func wantClusters(t *testing.T, f *Fleet, want ...string) {
	t.Helper()
	var got []string
	for c := range f.Clusters() {
		got = append(got, c.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got clusters %v, want %v", got, want)
	}
}

func TestAFleetOutlivesLaterBatches(t *testing.T) {
	p := NewFleet("main")
	first := apply(t, p, false, health("b", "lte"), health("a", "fibre"), &events.GroupEvent{Header: events.Header{Type: events.TypeGroup}, Group: "lte", Selector: "carrier=lte"})
	second := apply(t, p, false, &events.HealthEvent{Header: events.Header{Type: events.TypeHealth, Cluster: "a"}, Deleted: true}, &events.GroupEvent{Header: events.Header{Type: events.TypeGroup}, Group: "lte", Deleted: true})
	third := apply(t, p, true, health("c", "lte"))

	wantClusters(t, first, "a", "b")
	wantClusters(t, second, "b")
	wantClusters(t, third, "c")
	a, _ := first.Cluster("a")
	b, _ := first.Cluster("b")
	if lte := first.Groups()[0]; lte.Has(a) || !lte.Has(b) {
		t.Error("group lte should hold b alone")
	}
	if groups := second.Groups(); len(groups) > 0 {
		t.Errorf("a deleted group remains: %v", groups)
	}
}

func TestAClusterTakesUnderOneKiB(t *testing.T) {
	const clusters = 20_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	p, before := NewFleet("main"), heap()
	for i := range clusters {
		apply(t, p, false, health(fmt.Sprintf("shop-%d", i), "lte"))
	}
	each := (heap() - before) / clusters
	runtime.KeepAlive(p)
	if t.Logf("%d bytes a cluster", each); each > 1024 {
		t.Fail()
	}
}
