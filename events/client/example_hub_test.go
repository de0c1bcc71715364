package client_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
)

// exampleHub stands in for "fleetstream serve", with some entries in its log.
func exampleHub(entries ...events.Entry) (url string, stop func()) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "fleetstream-example-")
	must(err)
	cfg := hub.Defaults()
	cfg.Data, cfg.Listen, cfg.HTTP = dir, "127.0.0.1:0", "127.0.0.1:0"
	h, err := hub.Open(cfg)
	must(err)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	done := make(chan error)
	go func() { done <- h.Run(ctx) }()
	for h.Ready() != nil {
		must(ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	c, err := client.Connect(client.Config{URL: h.NATSURL()})
	must(err)
	defer c.Close()
	must(c.Publish(ctx, entries...))
	return h.NATSURL(), func() {
		cancel()
		must(<-done)
		must(os.RemoveAll(dir))
	}
}
