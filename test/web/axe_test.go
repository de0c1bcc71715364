//go:build real

package web_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/chromedp/chromedp"

	"github.com/fleetstream/fleetstream/test/harness"
)

// axeSource installs axe-core once for all the tests.
var axeSource = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "fleetstream-axe-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	out, err := exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline", "axe-core@4.14.1").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("npm install: %w: %s", err, out)
	}
	return os.ReadFile(filepath.Join(dir, "node_modules", "axe-core", "axe.min.js"))
})

// accessible fails the test on any violation of axe's usual rules.
func (b *tab) accessible() {
	b.t.Helper()
	source, err := axeSource()
	harness.Must(b.t, err)
	b.do(chromedp.Evaluate[chromedp.Void](string(source) + `;
		window.violations = undefined;
		void axe.run({preload: false}).then(
			result => result.violations.flatMap(v => v.nodes.slice(0, 3).map(n => v.id + ": " + n.html + " " + n.failureSummary)).join("\n"), String,
		).then(text => window.violations = text && location + "\n" + text)`))
	b.holds(`window.violations !== undefined`)
	violations, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`violations`))
	if harness.Must(b.t, err); violations != "" {
		b.t.Error(violations)
	}
}
