//go:build real && linux

package fault

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/internal/hub"
)

var (
	seedFlag    = flag.Uint64("seed", 1, "seed of the first run's plan")
	runsFlag    = flag.Int("runs", 1, "number of runs, each on a new cluster")
	faultsFlag  = flag.Int("faults", 14, "faults in each run; a short plan ends with each harmful kind")
	onlyFlag    = flag.String("only", "", "pattern of the kinds of fault to deal out")
	silenceFlag = flag.Duration("silence", silenceLimit, "the sites' silence limit; any other must fail the run")
)

// hubVariable makes the test binary a hub. Unlike the real binary, it can claim other rules.
const hubVariable = "FLEETSTREAM_TEST_HUB"

type hubSpec struct {
	Data, HTTP, NATS, Archive string
	Rules                     int
}

func TestMain(m *testing.M) {
	spec := os.Getenv(hubVariable)
	if spec == "" {
		os.Exit(m.Run())
	}
	if err := runHub(spec); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runHub(text string) error {
	var spec hubSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	cfg := hub.Defaults()
	cfg.Data, cfg.HTTP, cfg.NATS.URL, cfg.Rules, cfg.Streams.Replicas = spec.Data, spec.HTTP, spec.NATS, spec.Rules, 3
	cfg.Streams.LogBytes, cfg.Streams.StatusBytes = 8<<20, 64<<20 // a small log makes for frequent snapshots
	cfg.Security.Auth, cfg.Security.Insecure = true, true         // credentials, without TLS
	cfg.Archive, cfg.SegmentAge = spec.Archive, time.Second       // a segment for each snapshot
	cfg.Log = zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	h, err := hub.Open(cfg)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	return h.Run(ctx)
}
