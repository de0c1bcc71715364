package live

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func health(name, carrier string) *events.HealthEvent {
	e := &events.HealthEvent{Header: events.Header{Cluster: name}, Labels: map[string]string{"carrier": carrier, "id": name}}
	for _, conditionType := range []string{"Flapping", "Healthy", "Maintenance", "NodeReady", "Ready"} {
		e.Conditions = append(e.Conditions, events.Condition{
			Type: strings.Clone(conditionType), Status: events.True, Reason: strings.Clone("ClusterReady"), Message: strings.Repeat("m", 200),
		})
	}
	return e
}

func apply(t *testing.T, p *Projection, reset bool, list ...events.Event) *Fleet {
	t.Helper()
	if err := p.Apply(t.Context(), events.Batch{Events: list, Reset: reset}); err != nil {
		t.Fatal(err)
	}
	return p.Fleet()
}

func wantClusters(t *testing.T, f *Fleet, want ...string) {
	t.Helper()
	var got []string
	for c := range f.Clusters() {
		got = append(got, c.Name)
	}
	if !slices.Equal(got, want) || f.Len() != len(want) {
		t.Errorf("got clusters %v, want %v", got, want)
	}
}

func TestAFleetOutlivesLaterBatches(t *testing.T) {
	p := New()
	first := apply(t, p, false, health("b", "lte"), health("a", "fibre"), &events.GroupEvent{Group: "lte", Selector: "carrier=lte"})
	second := apply(t, p, false, &events.HealthEvent{Header: events.Header{Cluster: "a"}, Deleted: true}, &events.GroupEvent{Group: "lte", Deleted: true})
	third := apply(t, p, true, health("c", "lte"))

	wantClusters(t, first, "a", "b")
	wantClusters(t, second, "b")
	wantClusters(t, third, "c")
	a, _ := first.Cluster("a")
	b, _ := first.Cluster("b")
	if lte, ok := first.Group("lte"); !ok || lte.Has(a) || !lte.Has(b) {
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
	p, before := New(), heap()
	for i := range clusters {
		apply(t, p, false, health(fmt.Sprintf("shop-%d", i), "lte"))
	}
	each := (heap() - before) / int64(p.Fleet().Len())
	runtime.KeepAlive(p)
	if t.Logf("%d bytes a cluster", each); each > 1024 {
		t.Fail()
	}
}
