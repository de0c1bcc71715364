//go:build bench

package bench

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/test/harness"
)

// TestFold reports the Go benchmarks that sit beside the processors.
func TestFold(t *testing.T) {
	watchHost(t)
	run := exec.Command("go", "test", "-p=1", "-run=^$", "-benchmem", "-bench=SteadyProbe|GroupChange|ServiceChange|IdleCluster|SliceDiff", "./processors/...")
	run.Dir = harness.Root()
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	result := func(name, unit, format string, scale float64) figure {
		found := regexp.MustCompile(`Benchmark` + name + `(?:-\d+)?\s.*?([\d.]+) ` + unit).FindSubmatch(out)
		if found == nil {
			t.Fatalf("no %s of %s in:\n%s", unit, name, out)
		}
		value, err := strconv.ParseFloat(string(found[1]), 64)
		harness.Must(t, err)
		return figuref(format, value*scale)
	}
	took := func(name, of string) figure { return result(name, "ns/op", strings.TrimSpace("%.1f µs "+of), 1e-3) }

	allocations := result("SteadyProbe/clusters=100000", "allocs/op", "%.0f allocations", 1)
	row("A steady probe in the fold", took("SteadyProbe/clusters=100000", "").text+", "+allocations.text, "", "", "no allocation", verdict(allocations.value == 0))
	timesLess("Diff of a 100-endpoint slice", took("SliceDiff/fleetstream", ""), took("SliceDiff/reflective-dump", "hashing a reflective dump"), 10)
	timesLess("The same, in allocations", result("SliceDiff/fleetstream", "allocs/op", "%.0f", 1), result("SliceDiff/reflective-dump", "allocs/op", "%.0f", 1), 10)
	atMost("One changed endpoint in a service of 5,000", took("ServiceChange/endpoints=5000", ""), took("ServiceChange/endpoints=100", "in one of 100"), 3)
	atMost("The same, at ten times the endpoints", took("ServiceChange/endpoints=5000", ""), took("ServiceChange/endpoints=500", "in one of 500"), 1.5)
	atMost("A steady probe among 100,000 clusters", took("SteadyProbe/clusters=100000", ""), took("SteadyProbe/clusters=10000", "among 10,000"), 1.5)
	atMost("A status change in a group of 100,000", took("GroupChange/clusters=100000", ""), took("GroupChange/clusters=10000", "in one of 10,000"), 1.5)
	under("The fold's memory for an idle cluster", result("IdleCluster", "B/cluster", "%.0f B", 1), figure{1500, "1.5 KB"})
}
