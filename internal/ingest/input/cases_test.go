package input

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// TestCases replays timelines that were once judged wrongly. The second line of each says how it ends.
func TestCases(t *testing.T) {
	files := must(filepath.Glob("testdata/cases/*.yaml"))
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text := string(must(os.ReadFile(file)))
			want := strings.Trim(strings.TrimPrefix(strings.Split(text, "\n")[1], "# Healthy should be:"), " .")
			history := healthyUntil(t, readAll(t, newReader(), text), time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC))
			end := history[len(history)-1]
			met := map[string]bool{
				"True":        end == events.True,
				"False":       end == events.False,
				"not True":    end != events.True,
				"always True": slices.Equal(history, []events.Status{events.True}),
			}
			if !met[want] {
				t.Errorf("Healthy was %v, and should be %s", history, want)
			}
		})
	}
}

// healthyUntil returns each status that Healthy takes.
func healthyUntil(t *testing.T, items []Item, end time.Time) (history []events.Status) {
	fold := processors.New(processors.Options{})
	var stream []events.Event
	for _, item := range items {
		if item.Err != nil {
			t.Fatalf("line %d: %v", item.Line, item.Err)
		}
		stream = append(stream, fold.Apply(item.Record)...)
	}
	for _, e := range append(stream, fold.AdvanceTo(end)...) {
		if health, ok := e.(*events.HealthEvent); ok {
			history = append(history, health.Condition(events.ConditionHealthy).Status)
		}
	}
	return slices.Compact(history)
}
