//go:build bench

// Package bench measures the product as it ships, beside its baselines in the same run. The hub
// is the real binary with every default projection, and the load comes from this process.
// Nothing here fails for being slow: a row that misses its target says so.
package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var (
	clustersFlag = flag.Int("clusters", 100_000, "size of the fleet")
	agentsFlag   = flag.Int("agents", 10_000, "enrolled agents, each with a TLS connection")
	shopsFlag    = flag.Int("shops", 10_000, "real-sized sites; a tenth as many are set beside the last release")
	entriesFlag  = flag.Int("entries", 5_000_000, "size of the log to replay")
	profileFlag  = flag.String("profiles", "", "folder for the hub's profiles")
)

// rows is the table, in the order in which it was measured.
var rows []string

func TestMain(m *testing.M) {
	code := m.Run()
	fmt.Println("\n| Measure | fleetstream | Beside | Ratio | Target | |\n|---|---|---|---|---|---|")
	fmt.Println(strings.Join(rows, "\n"))
	os.Exit(code)
}

// figure is a measurement with its wording. One whose value is 0 was not measured.
type figure struct {
	value float64
	text  string
}

func figuref(format string, value float64) figure { return figure{value, fmt.Sprintf(format, value)} }

func row(cells ...string) {
	rows = append(rows, "| "+strings.Join(cells, " | ")+" |")
	fmt.Println(rows[len(rows)-1])
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// note records a figure that has no target.
func note(measure, result string) { row(measure, result, "", "", "", "") }

// under records a figure that must stay below a limit.
func under(measure string, ours, limit figure) {
	row(measure, ours.text, "", "", "under "+limit.text, verdict(ours.value < limit.value))
}

// timesLess records a cost that must be that many times below another.
func timesLess(measure string, ours, theirs figure, target float64) {
	compare(measure, ours, theirs, theirs.value/ours.value, "%.1f times less", fmt.Sprintf("%g times less", target), theirs.value/ours.value >= target)
}

// atLeast records a rate that must reach a multiple of another.
func atLeast(measure string, ours, theirs figure, target float64) {
	compare(measure, ours, theirs, ours.value/theirs.value, "%.2f", fmt.Sprintf("%g or more", target), ours.value/theirs.value >= target)
}

// atMost records a cost that must stay below a multiple of another.
func atMost(measure string, ours, theirs figure, target float64) {
	compare(measure, ours, theirs, ours.value/theirs.value, "%.2f", fmt.Sprintf("under %g", target), ours.value/theirs.value < target)
}

func compare(measure string, ours, theirs figure, ratio float64, format, target string, met bool) {
	if theirs.value == 0 {
		row(measure, ours.text, theirs.text, "", target, "")
		return
	}
	row(measure, ours.text, theirs.text, fmt.Sprintf(format, ratio), target, verdict(met))
}
