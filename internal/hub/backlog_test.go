package hub_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestTheLogStandsStillWhileSitesQueue(t *testing.T) {
	first := harness.StartHub(t, func(c *hub.Config) { c.Security.Auth = true })
	admin, site := filepath.Join(first.Config.Data, auth.AdminFile), filepath.Join(t.TempDir(), "shop.creds")
	first.CLI().OK("enroll", "shop", "--out", site, "--creds", admin)
	first.Stop()

	h, err := hub.Open(first.Config)
	harness.Must(t, err)
	var looks atomic.Int64
	var passed atomic.Bool
	h.SetBacklog(func() bool { looks.Add(1); return !passed.Load() })
	stopped := make(chan error, 1)
	go func() { stopped <- h.Run(t.Context()) }()
	t.Cleanup(func() { harness.Must(t, <-stopped) })

	log := harness.Shard(harness.Connect(t, client.Config{URL: h.NATSURL(), Creds: admin})).Log()
	end := func() uint64 {
		opened, err := log.Open(t.Context())
		harness.Must(t, err)
		return opened.State.LastSeq
	}
	before, shop := end(), harness.Connect(t, client.Config{URL: h.NATSURL(), Creds: site})
	ctx, cancel := context.WithTimeout(t.Context(), harness.Deadline)
	defer cancel()
	acknowledged := make(chan error, 1)
	go func() { acknowledged <- shop.Publish(ctx, harness.Probe("shop", events.True)) }()

	enough := looks.Load() + 30 // longer than the pause between ticks
	harness.Eventually(t, func() error {
		if looks.Load() < enough {
			return errors.New("the hub has stopped watching the queue")
		}
		return nil
	})
	if after := end(); after != before || len(acknowledged) > 0 || h.Ready() == nil {
		t.Fatalf("behind a queue, the log went from %d to %d, and readiness is %v", before, after, h.Ready())
	}

	passed.Store(true)
	harness.Must(t, <-acknowledged)
	harness.Eventually(t, h.Ready)
}
