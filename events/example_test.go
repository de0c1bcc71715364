package events_test

import (
	"fmt"
	"log"

	"github.com/fleetstream/fleetstream/events"
)

// An entry is a subject and a payload, which any NATS client can publish.
func Example() {
	probe := &events.Probe{Status: events.False, Reason: events.ReasonNotReachable}
	data, err := events.JSON.EncodePayload(probe)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(events.EntrySubject(events.DefaultShard, "shop-12.eu", probe.EntryType()))
	fmt.Println(string(data))

	_, err = events.DecodePayload(events.EntryProbe, []byte(`{"status":"up"}`))
	fmt.Println(err)
	// Output:
	// fleet.main.in.shop-12=eu.probe
	// {"status":"False","reason":"ClusterNotReachable"}
	// status: "up" must be True, False or Unknown
}

func ExampleDecodeEvent() {
	event, err := events.DecodeEvent([]byte(`{"seq":7,"type":"health","cluster":"shop-12",
		"conditions":[{"type":"Ready","status":"Unknown","reason":"ClusterStatusUnknown"}]}`))
	if err != nil {
		log.Fatal(err)
	}
	if health, ok := event.(*events.HealthEvent); ok {
		ready := health.Condition(events.ConditionReady)
		fmt.Println(health.Cluster, ready.Status, ready.Reason)
	}
	// Output: shop-12 Unknown ClusterStatusUnknown
}
