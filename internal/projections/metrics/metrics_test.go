package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/projections/live"
)

func shard(t testing.TB, name string, clusters ...string) Shard {
	list := []events.Event{&events.GroupEvent{
		Header: events.Header{Type: events.TypeGroup}, Group: "all", Counts: events.GroupCounts{Ready: events.StatusCounts{False: len(clusters)}},
		Conditions: []events.Condition{{Type: "Disrupted", Status: events.True}},
	}}
	for _, cluster := range clusters {
		e := &events.HealthEvent{
			Header: events.Header{Type: events.TypeHealth, Cluster: cluster}, Version: "v1\"} 1\n\\", Labels: map[string]string{"a.b": "1", "a/b": "2"},
		}
		for _, conditionType := range []string{"Flapping", "Healthy", "Maintenance", "NodeReady", "Ready"} {
			e.Conditions = append(e.Conditions, events.Condition{Type: conditionType, Status: events.False})
		}
		list = append(list, e)
	}
	p := live.New("main")
	_ = p.Apply(t.Context(), events.Batch{Events: list})
	return Shard{Status: control.Status{Shard: name}, Fleet: p.Fleet()}
}

func scrape(t *testing.T, perCluster bool, shards ...Shard) string {
	t.Helper()
	w := httptest.NewRecorder()
	Handler(func() []Shard { return shards }, perCluster).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if problems, err := promlint.New(strings.NewReader(w.Body.String())).Lint(); err != nil || len(problems) > 0 {
		t.Fatalf("%v %v in\n%s", err, problems, w.Body)
	}
	return w.Body.String()
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestSeries(t *testing.T) {
	wantLines(t, scrape(t, true, shard(t, "east", "a", "twin"), shard(t, "west", "twin")),
		`fleetstream_cluster_status_condition{cluster="a",condition="Ready",status="true"} 0`,
		`fleetstream_cluster_status_condition{cluster="a",condition="Ready",status="false"} 1`,
		`fleetstream_cluster_status_condition{cluster="a",condition="Ready",status="unknown"} 0`,
		`fleetstream_cluster_status_condition{cluster="twin",shard="east",condition="Ready",status="false"} 1`,
		`fleetstream_cluster_status_condition{cluster="twin",shard="west",condition="Ready",status="false"} 1`,
		`fleetstream_cluster_labels{cluster="a",label_a_b="1",label_label_a_b="2"} 1`,
		`fleetstream_cluster_info{cluster="a",version="v1\"} 1\n\\"} 1`,
		`fleetstream_group_clusters{condition="Ready",group="all",shard="east",status="false"} 2`,
		`fleetstream_group_status_condition{condition="Disrupted",group="all",shard="west",status="true"} 1`,
		`fleetstream_stale{shard="east"} 0`,
	)
}

func TestClusterSeriesCanBeLeftOut(t *testing.T) {
	if text := scrape(t, false, shard(t, "main", "a")); strings.Contains(text, "cluster=") || !strings.Contains(text, "group=") {
		t.Error(text)
	}
}

func TestAStaleShardShowsNoState(t *testing.T) {
	text := scrape(t, true, Shard{Status: control.Status{
		Shard: "main", StatusSeq: 7, Fold: control.Lag{Starting: true}, Projections: []control.Lag{{Name: "kv", Seq: 2, Starting: true}},
	}})
	wantLines(t, text, `fleetstream_stale{shard="main"} 1`, `fleetstream_log_time_age_seconds{shard="main"} +Inf`,
		`fleetstream_projection_lag_seconds{projection="kv",shard="main"} +Inf`, `fleetstream_projection_lag_events{projection="kv",shard="main"} 5`)
	if strings.Contains(text, "group=") {
		t.Error(text)
	}
}

// countingWriter keeps nothing of an answer but its size.
type countingWriter struct {
	httptest.ResponseRecorder
	bytes int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += len(p)
	return len(p), nil
}

func BenchmarkScrape(b *testing.B) {
	names := make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprintf("shop-%06d", i)
	}
	shards := []Shard{shard(b, "main", names...)}
	handler := Handler(func() []Shard { return shards }, true)
	b.ReportAllocs()
	for b.Loop() {
		w := new(countingWriter)
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		b.ReportMetric(float64(w.bytes)/1e6, "MB/scrape")
	}
}
