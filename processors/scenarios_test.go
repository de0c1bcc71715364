package processors_test

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

func TestScenarios(t *testing.T) {
	logs := must(filepath.Glob("testdata/scenarios/*.jsonl"))
	if len(logs) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range logs {
		name := strings.TrimSuffix(path, ".jsonl")
		t.Run(filepath.Base(name), func(t *testing.T) {
			want, until := readWant(name + ".want")
			w := newTwins(t, processors.Options{})
			var out []events.Event
			for i, line := range slices.Collect(bytes.Lines(must(os.ReadFile(path)))) {
				out = append(out, w.apply(recordOf(uint64(i+1), line))...)
			}
			out = append(out, w.do(func(f *processors.Fold) []events.Event { return f.AdvanceTo(until) })...)
			got := new(narrator).tell(out)
			slices.SortStableFunc(got, byInstantAndTopic)
			if diff := gocmp.Diff(want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func readWant(path string) (lines []string, until time.Time) {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		line = strings.TrimSpace(line)
		if text, ok := strings.CutPrefix(line, "# --until "); ok {
			until = must(time.Parse(time.RFC3339, text))
		} else if !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines, until
}

func byInstantAndTopic(a, b string) int {
	words := func(line string) []string { return strings.Fields(strings.ReplaceAll(line, "=", " ")) }
	x, y := words(a), words(b)
	return cmp.Or(cmp.Compare(must(strconv.ParseFloat(x[0], 64)), must(strconv.ParseFloat(y[0], 64))), slices.Compare(x[1:3], y[1:3]))
}
