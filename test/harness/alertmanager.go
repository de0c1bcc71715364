package harness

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
)

// Alert is an alert as Alertmanager holds it.
type Alert struct {
	Labels       map[string]string
	StartsAt     time.Time
	GeneratorURL string
}

func (a Alert) String() string {
	return a.Labels["alertname"] + " " + a.Labels["cluster"] + a.Labels["group"]
}

// Alertmanager is a real one, which pages a webhook for each alert on its own.
type Alertmanager struct {
	t   *testing.T
	URL string

	mu    sync.Mutex
	pages []string
}

const pagerConfig = `
route: {receiver: pager, group_by: ["..."], group_wait: 0s, group_interval: 200ms, repeat_interval: 4h}
receivers: [{name: pager, webhook_configs: [{url: %q, send_resolved: true}]}]
`

// StartAlertmanager returns one that is ready. It stops with the test.
func StartAlertmanager(t *testing.T) *Alertmanager {
	t.Helper()
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		program, err = exec.LookPath("alertmanager")
	}
	Must(t, err)
	dir, address := t.TempDir(), FreeAddress(t)
	am := &Alertmanager{t: t, URL: "http://" + address}
	pager := httptest.NewServer(http.HandlerFunc(am.page))
	t.Cleanup(pager.Close)
	file := filepath.Join(dir, "alertmanager.yml")
	Must(t, os.WriteFile(file, fmt.Appendf(nil, pagerConfig, pager.URL), 0o600))
	Start(t, exec.Command(program, "--config.file="+file, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	Eventually(t, func() error {
		_, err := Get(am.URL + "/-/ready")
		return err
	})
	return am
}

func (am *Alertmanager) page(_ http.ResponseWriter, r *http.Request) {
	var notice struct {
		Status string
		Alerts []Alert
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

// Firing returns the alerts that fire now.
func (am *Alertmanager) Firing() (list []Alert) {
	am.t.Helper()
	body, err := Get(am.URL + "/api/v2/alerts")
	Must(am.t, err)
	Must(am.t, json.Unmarshal([]byte(body), &list))
	return list
}

// AwaitPages waits until the pager has had exactly these since the last call, in any order.
func (am *Alertmanager) AwaitPages(want ...string) {
	am.t.Helper()
	slices.Sort(want)
	Eventually(am.t, func() error {
		am.mu.Lock()
		defer am.mu.Unlock()
		if slices.Sort(am.pages); !slices.Equal(am.pages, want) {
			return fmt.Errorf("paged %q, want %q", am.pages, want)
		}
		am.pages = nil
		return nil
	})
}
