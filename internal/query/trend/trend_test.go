package trend

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetstream/fleetstream/internal/query/availability"
)

func TestAColumnHasTheWorstOfItsSeconds(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 7, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		var counter Counter
		var troubled [5]bool
		var counts []int
		for second := range 60 {
			for range rapid.IntRange(0, 2).Draw(t, "moves") {
				i := rapid.IntRange(0, 4).Draw(t, "cluster")
				troubled[i] = rapid.Bool().Draw(t, "troubled")
				counter.Take(start.Add(time.Duration(second)*time.Second-time.Millisecond), fmt.Sprint(i%2), fmt.Sprint(i/2), troubled[i])
			}
			counts = append(counts, 0)
			for _, is := range troubled {
				if is {
					counts[second]++
				}
			}
		}
		columns := counter.Columns(availability.Span{From: start, To: start.Add(59 * time.Second)}, 10*time.Second)
		for second, n := range counts {
			if c := columns[(second+7)/10]; c.Peak < n || c.Peak != counts[c.At.Sub(start)/time.Second] || c.At.Before(c.From) || !c.At.Before(c.To) {
				t.Fatalf("second %d of %v is in %+v", second, counts, c)
			}
		}
	})
}
