// Projection keeps a JSON file of the clusters that are not ready, and prints a line when one fails.
// It imports only exported packages, so it can be copied into any module.
//
//	go run . -nats nats://127.0.0.1:4222 -file down.json
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/projections"
)

// contents holds the cursor beside the data, so that one rename stores both or neither.
type contents struct {
	Cursor events.Cursor `json:"cursor"`
	// Down maps each cluster that is not ready to the reason.
	Down map[string]string `json:"down"`
}

// file is the path of the contents. It implements projections.Projection.
type file string

func (f file) read() (contents, error) {
	held := contents{Down: map[string]string{}}
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return held, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &held)
	}
	return held, err
}

func (f file) write(held contents) error {
	data, err := json.Marshal(held)
	if err == nil {
		err = os.WriteFile(string(f)+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(string(f)+".new", string(f))
}

func (f file) Cursor(context.Context) (events.Cursor, error) {
	held, err := f.read()
	return held.Cursor, err
}

func (f file) Apply(_ context.Context, batch events.Batch) error {
	held, err := f.read()
	if err != nil {
		return err
	}
	if batch.Reset {
		clear(held.Down)
	}
	for _, e := range batch.Events {
		// A reset restates what was known, and after downtime the feed brings all that was missed.
		if health, ok := e.(*events.HealthEvent); ok && held.take(health) && !batch.Reset && time.Since(health.Time) < time.Minute {
			fmt.Println(health.Cluster, "has just failed")
		}
	}
	held.Cursor = batch.Cursor
	return f.write(held)
}

// take reports whether the cluster was ready, or unheard of, and now is not ready.
func (c contents) take(e *events.HealthEvent) (failed bool) {
	ready := e.Condition(events.ConditionReady)
	if e.Deleted || ready.Status == events.True {
		delete(c.Down, e.Cluster)
		return false
	}
	_, wasDown := c.Down[e.Cluster]
	c.Down[e.Cluster] = ready.Reason
	return !wasDown
}

func (f file) Drop(context.Context) error { return f.write(contents{Down: map[string]string{}}) }

func run(url string, to file) error {
	c, err := client.Connect(client.Config{URL: url})
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return projections.NewFeed(projections.Config{
		Client: c, Projection: to, SkipHistory: true, Types: []events.EventType{events.TypeHealth}, Log: zerolog.New(os.Stderr),
	}).Run(ctx)
}

func main() {
	url, path := flag.String("nats", "nats://127.0.0.1:4222", "the hub's NATS address"), flag.String("file", "down.json", "the file to keep")
	flag.Parse()
	if err := run(*url, file(*path)); err != nil {
		log.Fatal(err)
	}
}
