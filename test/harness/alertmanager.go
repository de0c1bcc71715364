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
	// notifications has a line for each call of the webhook.
	notifications []string
}

const pagerConfig = `
route: {receiver: pager, group_by: ["..."], group_wait: 0s, group_interval: 200ms, repeat_interval: 4h}
receivers: [{name: pager, webhook_configs: [{url: %q, send_resolved: true}]}]
`

// StartAlertmanager returns one that is ready. It stops with the test.
func StartAlertmanager(t *testing.T) *Alertmanager {
	t.Helper()
	return StartAlertmanagerWith(t, pagerConfig)
}

// StartAlertmanagerWith takes a configuration, as a format that is given the webhook's URL.
func StartAlertmanagerWith(t *testing.T, config string) *Alertmanager {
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
	Must(t, os.WriteFile(file, fmt.Appendf(nil, config, pager.URL), 0o600))
	Start(t, exec.Command(program, "--config.file="+file, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	Eventually(t, func() error {
		_, err := Get(am.URL + "/-/ready")
		return err
	})
	return am
}

func (am *Alertmanager) page(_ http.ResponseWriter, r *http.Request) {
	var notice struct {
		Status, Receiver string
		GroupLabels      map[string]string
		Alerts           []Alert
	}
	if err := json.NewDecoder(r.Body).Decode(&notice); err != nil {
		return // Alertmanager was killed in the middle of it
	}
	am.mu.Lock()
	defer am.mu.Unlock()
	am.notifications = append(am.notifications, fmt.Sprintf("%s: %d of %s", notice.Receiver, len(notice.Alerts), notice.GroupLabels["fleet_cause"]))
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
	am.await(&am.pages, want)
}

// AwaitNotifications is AwaitPages for whole notifications, each as "RECEIVER: N of CAUSE".
func (am *Alertmanager) AwaitNotifications(want ...string) {
	am.t.Helper()
	am.await(&am.notifications, want)
}

func (am *Alertmanager) await(got *[]string, want []string) {
	am.t.Helper()
	slices.Sort(want)
	Eventually(am.t, func() error {
		am.mu.Lock()
		defer am.mu.Unlock()
		if slices.Sort(*got); !slices.Equal(*got, want) {
			return fmt.Errorf("paged %q, want %q", *got, want)
		}
		*got = nil
		return nil
	})
}
