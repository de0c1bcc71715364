package whatif

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// track is a cluster that is ready at second 0, and turns at each of these seconds.
func track(turns ...int64) *Track {
	t := new(Track)
	for i, at := range append([]int64{0}, turns...) {
		ready := events.Condition{Type: events.ConditionReady, Status: []events.Status{events.True, events.False}[i%2]}
		t.Take([]events.Event{&events.HealthEvent{Header: events.Header{Cluster: "a", Time: time.Unix(at, 0)}, Conditions: []events.Condition{ready}}})
	}
	return t
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		before, after *Track
		want          string
	}{
		"the same":          {track(160, 220), track(160, 220), "2>2 1>1 missed 0 new 0 delay 0 of 1, 0 differ"},
		"later":             {track(160, 280), track(220, 280), "2>2 2>1 missed 0 new 0 delay 60 of 1, 1 differ"},
		"sooner":            {track(220, 280), track(160, 280), "2>2 1>2 missed 0 new 0 delay -60 of 1, 1 differ"},
		"missed and new":    {track(160, 220), track(400, 460), "2>2 1>1 missed 1 new 1 delay 0 of 0, 1 differ"},
		"two become one":    {track(160, 220, 280, 340), track(160, 340), "4>2 2>3 missed 0 new 0 delay 0 of 1, 1 differ"},
		"from before":       {track(10, 20, 50, 160), track(90, 160), "1>1 1>1 missed 0 new 0 delay 0 of 0, 1 differ"},
		"open at the end":   {track(940), track(1001), "1>0 1>0 missed 1 new 0 delay 0 of 0, 1 differ"},
		"before the window": {track(10, 20), track(), "0>0 0>0 missed 0 new 0 delay 0 of 0, 0 differ"},
	} {
		d := Compare(c.before, c.after, availability.Span{From: time.Unix(100, 0), To: time.Unix(1000, 0)})
		got := fmt.Sprintf("%d>%d %g>%g missed %d new %d delay %s of %d, %d differ", d.Before.Transitions, d.After.Transitions,
			d.Before.NotReadyMinutes, d.After.NotReadyMinutes, d.Missed, d.New, d.Delay.Mean, d.Delay.Outages, len(d.Clusters))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
