package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/processors"
)

func ExampleClient_Publish() {
	url, stop := exampleHub()
	defer stop()

	c, err := client.Connect(client.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// With an Origin, a probe that had to be sent twice counts once.
	probe := &events.Probe{Status: events.True, Version: "v1.34.3", Origin: events.Origin{Source: "till-monitor", SourceSeq: 1}}
	fmt.Println(c.Publish(context.Background(), events.Entry{Cluster: "shop-12", Payload: probe}))
	fmt.Println(c.Publish(context.Background(), events.Entry{Cluster: "shop-12", Payload: &events.Probe{}}))
	// Output:
	// <nil>
	// entry 1 is refused: status: is required
}

func ExampleClient_Watch() {
	url, stop := exampleHub(events.Entry{Cluster: "shop-12", Payload: &events.Probe{Status: events.False}})
	defer stop()

	c, err := client.Connect(client.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	ready := map[string]events.Status{}
	for batch, err := range c.Watch(context.Background(), client.Initial()) {
		if err != nil {
			log.Fatal(err)
		}
		if batch.Reset {
			clear(ready)
		}
		for _, e := range batch.Events {
			if health, ok := e.(*events.HealthEvent); ok && health.Deleted {
				delete(ready, health.Cluster)
			} else if ok {
				ready[health.Cluster] = health.Condition(events.ConditionReady).Status
			}
		}
		// To go on from here after a restart, store batch.Cursor, and watch from client.After.
		if len(ready) > 0 {
			break
		}
	}
	fmt.Println(ready)
	// Output: map[shop-12:False]
}

func ExampleClient_ReadLog() {
	url, stop := exampleHub(
		events.Entry{Cluster: "shop-12", Payload: &events.Probe{Status: events.True}},
		events.Entry{Cluster: "shop-13", Payload: &events.Probe{Status: events.False}},
	)
	defer stop()

	c, err := client.Connect(client.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	// A fold of the whole log gives the very events that the hub stored.
	fold := processors.New(processors.Options{})
	for rec, err := range c.ReadLog(context.Background(), 1) {
		if err != nil {
			log.Fatal(err)
		}
		for _, e := range fold.Apply(rec) {
			if health, ok := e.(*events.HealthEvent); ok {
				fmt.Println(health.Cluster, health.Condition(events.ConditionReady).Reason)
			}
		}
	}
	// Output:
	// shop-12 ClusterReady
	// shop-13 ClusterNotReady
}
