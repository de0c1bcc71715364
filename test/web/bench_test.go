package web_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/test/harness"
)

// BenchmarkPastPage asks a real hub of 100,000 clusters for the fleet as it was.
func BenchmarkPastPage(b *testing.B) {
	h := harness.StartHub(b)
	c := h.Client()
	var entries []events.Entry
	for i := range 100_000 {
		labels := map[string]string{"region": fmt.Sprint("r", i%12), "host": fmt.Sprint("h", i), "tier": "edge"}
		entries = append(entries, events.Entry{Payload: &events.Register{Cluster: fmt.Sprintf("shop-%06d", i), Labels: labels}})
	}
	for batch := range slices.Chunk(entries, 5000) {
		harness.Publish(b, c, batch...)
	}
	show := func(at string) error {
		page, err := harness.Get(h.HTTPURL() + "/?at=" + at)
		if err == nil && !strings.Contains(page, "of 100,000 clusters") {
			err = fmt.Errorf("the fleet at %s is not whole", at)
		}
		return err
	}
	harness.Eventually(b, func() error {
		_, err := harness.Get(h.HTTPURL() + "/v1/clusters/shop-099999?at=4s")
		return err
	})
	now := time.Now().UTC()
	times := [2]string{now.Add(-2 * time.Second).Format(time.RFC3339), now.Add(-3 * time.Second).Format(time.RFC3339)}
	b.Run("another-time", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			harness.Must(b, show(times[i%2]))
		}
	})
	b.Run("same-time", func(b *testing.B) {
		harness.Must(b, show(times[0]))
		for b.Loop() {
			harness.Must(b, show(times[0]))
		}
	})
}
