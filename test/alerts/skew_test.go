//go:build real

package alerts_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

var stamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)

// shifted returns a body with each of its times moved, and its new length.
func shifted(body io.ReadCloser, by time.Duration) (io.ReadCloser, int64) {
	defer body.Close()
	text, _ := io.ReadAll(body) // one that is cut short is refused at the other end
	text = stamp.ReplaceAllFunc(text, func(old []byte) []byte {
		at, _ := time.Parse(time.RFC3339Nano, string(old))
		return at.Add(by).AppendFormat(nil, time.RFC3339Nano)
	})
	return io.NopCloser(bytes.NewReader(text)), int64(len(text))
}

// skewed returns a proxy that moves every time which passes, so that a hub seems that far ahead of Alertmanager.
func skewed(t *testing.T, am *harness.Alertmanager, ahead time.Duration) string {
	target, err := url.Parse(am.URL)
	harness.Must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if r.Out.Body != nil {
				r.Out.Body, r.Out.ContentLength = shifted(r.Out.Body, ahead)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			r.Body, r.ContentLength = shifted(r.Body, -ahead)
			r.Header.Del("Content-Length")
			r.Header.Set("Date", time.Now().Add(-ahead).UTC().Format(http.TimeFormat))
			return nil
		},
	})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestRealAlertsFireAndResolveWhateverTheClocks(t *testing.T) {
	for _, ahead := range []time.Duration{50 * time.Millisecond, 10 * time.Minute, time.Hour, -time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			t.Parallel()
			am := harness.StartAlertmanager(t)
			h := harness.StartHub(t, func(cfg *hub.Config) { cfg.Observe.Alertmanagers = []string{skewed(t, am, ahead)} })
			harness.Publish(t, h.Client(), decisive, harness.Probe("a", events.False))
			am.AwaitPages("FleetClusterNotReady a firing")
			harness.Publish(t, h.Client(), harness.Probe("a", events.True))
			am.AwaitPages("FleetClusterNotReady a resolved")
		})
	}
}
