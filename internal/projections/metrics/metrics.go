// Package metrics serves the fleet's state and the hub's own to Prometheus.
package metrics

import (
	"bufio"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/engine"
	"github.com/fleetstream/fleetstream/internal/projections/alerts"
	"github.com/fleetstream/fleetstream/internal/query"
)

// scrapeLimit bounds how long a reader that has stalled can keep old state in memory.
const scrapeLimit = 2 * time.Minute

// Shard is one shard at the time of a scrape.
type Shard struct {
	Status   control.Status
	Engine   engine.Progress
	Noisiest []control.Load
	Alerts   []alerts.Stats
	// Buckets holds the share of its size limit that each bucket uses.
	Buckets map[string]float64
	// Fleet is nil while it is stale, and its series are then left out.
	Fleet *query.Fleet
}

// Handler serves the text format. Without perCluster, no series names a cluster.
func Handler(look func() []Shard, perCluster bool) http.Handler {
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		shards := look()
		for i := 0; !perCluster && i < len(shards); i++ {
			shards[i].Noisiest = nil
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(hubCollector(shards), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		families, err := registry.Gather()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeLimit)) // not every writer has one
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		out := bufio.NewWriterSize(w, 64<<10)
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(out, family) // an error means that the reader has gone
		}
		if perCluster {
			writeClusters(out, shards)
		}
		_ = out.Flush()
	}))
}
