//go:build real

// Package alerts_test runs hubs, and a simulated timeline, against a real Alertmanager.
package alerts_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/test/harness"
)

type alert struct {
	Labels       map[string]string
	StartsAt     time.Time
	GeneratorURL string
}

func (a alert) String() string {
	return a.Labels["alertname"] + " " + a.Labels["cluster"] + a.Labels["group"]
}

// alertmanager is a real one, which pages a webhook for each alert on its own.
type alertmanager struct {
	t   *testing.T
	url string

	mu    sync.Mutex
	pages []string
}

const config = `
route: {receiver: pager, group_by: ["..."], group_wait: 0s, group_interval: 200ms, repeat_interval: 4h}
receivers: [{name: pager, webhook_configs: [{url: %q, send_resolved: true}]}]
`

func startAlertmanager(t *testing.T) *alertmanager {
	t.Helper()
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		program, err = exec.LookPath("alertmanager")
	}
	harness.Must(t, err)
	dir, address := t.TempDir(), harness.FreeAddress(t)
	am := &alertmanager{t: t, url: "http://" + address}
	pager := httptest.NewServer(http.HandlerFunc(am.page))
	t.Cleanup(pager.Close)
	file := filepath.Join(dir, "alertmanager.yml")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, config, pager.URL), 0o600))
	harness.Start(t, exec.Command(program, "--config.file="+file, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	harness.Eventually(t, func() error {
		_, err := harness.Get(am.url + "/-/ready")
		return err
	})
	return am
}

func (am *alertmanager) page(_ http.ResponseWriter, r *http.Request) {
	var notice struct {
		Status string
		Alerts []alert
	}
	if err := json.NewDecoder(r.Body).Decode(&notice); err != nil {
		return // Alertmanager was killed in the middle of it
	}
	am.mu.Lock()
	defer am.mu.Unlock()
	for _, a := range notice.Alerts {
		am.pages = append(am.pages, fmt.Sprint(a, " ", notice.Status))
	}
}

func (am *alertmanager) firing() (list []alert) {
	am.t.Helper()
	body, err := harness.Get(am.url + "/api/v2/alerts")
	harness.Must(am.t, err)
	harness.Must(am.t, json.Unmarshal([]byte(body), &list))
	return list
}

// awaitPages waits until the pager has had exactly these since the last call, in any order.
func (am *alertmanager) awaitPages(want ...string) {
	am.t.Helper()
	slices.Sort(want)
	harness.Eventually(am.t, func() error {
		am.mu.Lock()
		defer am.mu.Unlock()
		if slices.Sort(am.pages); !slices.Equal(am.pages, want) {
			return fmt.Errorf("paged %q, want %q", am.pages, want)
		}
		am.pages = nil
		return nil
	})
}
