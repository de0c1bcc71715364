//go:build real

package deploy_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/test/harness"
)

// run returns what a program prints, and fails the test unless it succeeds.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	p := harness.Start(t, cmd)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s %q: exit %d\n%s", program, args, code, &p.Stdout)
	}
	return p.Stdout.String()
}

func TestRealPromtool(t *testing.T) {
	_, scrape := startObservedHub(t)
	run(t, scrape, "promtool", "check", "metrics")
	run(t, "", "promtool", "check", "rules", path("prometheus/rules.yaml"))
	run(t, "", "promtool", "test", "rules", path("prometheus/rules_test.yaml"))
}

func TestRealEveryPanelOfTheDashboardHasData(t *testing.T) {
	t.Parallel()
	h, _ := startObservedHub(t)
	dir, address := t.TempDir(), harness.FreeAddress(t)
	config := filepath.Join(dir, "prometheus.yml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: hub, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", h.Config.HTTP), 0o600))
	harness.Start(t, exec.Command("prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address))

	dashboard := decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, strings.NewReplacer("$shard", ".+", "$__rate_interval", "1m").Replace(read(t, "grafana/fleetstream.json")))
	if len(dashboard.Panels) == 0 {
		t.Fatal("no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			harness.Eventually(t, func() error {
				answer, err := harness.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(target.Expr))
				if err == nil && !strings.Contains(answer, `"value":`) {
					err = fmt.Errorf("%s gives %s", target.Expr, answer)
				}
				return err
			})
		}
	}
}
