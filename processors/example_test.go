package processors_test

import (
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// A cluster probes once and is never heard from again.
func Example() {
	show := func(list []events.Event) {
		for _, e := range list {
			if health, ok := e.(*events.HealthEvent); ok {
				ready := health.Condition(events.ConditionReady)
				fmt.Println(health.Time.Format(time.TimeOnly), health.Cluster, ready.Status, ready.Reason)
			}
		}
	}
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	fold := processors.New(processors.Options{})
	show(fold.Apply(events.Record{Seq: 1, Time: noon, Subject: "fleet.main.in.shop-12.probe", Data: []byte(`{"status":"True"}`)}))
	show(fold.AdvanceTo(noon.Add(time.Minute)))
	// Output:
	// 12:00:00 shop-12 True ClusterReady
	// 12:00:40 shop-12 Unknown ClusterStatusUnknown
}
