//go:build real

// Package install_test installs the product as users do, and runs it outside the checkout.
package install_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/test/harness"
)

const (
	owner   = "github.com/fleetstream"
	module  = owner + "/fleetstream"
	release = "v0.99.0"
)

// shell runs programs in one folder.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	out, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestRealArchive(t *testing.T) {
	sh := shell{t: t, dir: t.TempDir()}
	sh.run("make", "-C", harness.Root(), "dist", "VERSION="+release, "ARCHS="+runtime.GOARCH, "DIST="+sh.dir)
	sh.run("sha256sum", "--check", "checksums.txt")
	sh.run("tar", "-xzf", fmt.Sprintf("fleetstream_%s_linux_%s.tar.gz", release, runtime.GOARCH))
	doTheMainJob(t, sh.dir)
}

// Git takes the module's URL for a repository that holds the working tree. The module cache is the
// test's own, so that the made-up release is not left in the user's; theirs serves as its proxy.
func TestRealGoInstall(t *testing.T) {
	sh, repository, bin := shell{t: t, dir: t.TempDir()}, t.TempDir(), t.TempDir()
	sh.run("git", "init", "--quiet", "--bare", repository)
	git := shell{t, harness.Root(), []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + harness.Root(), "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.run("git", "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Release")
	git.run("git", "tag", release)

	sh.env = []string{
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPROXY=file://" + sh.run("go", "env", "GOMODCACHE") + "/cache/download," + sh.run("go", "env", "GOPROXY"),
		"GOMODCACHE=" + t.TempDir(), "GOPRIVATE=" + owner, "GOBIN=" + bin, "CGO_ENABLED=0",
		"GONOSUMDB=*", // the user's cache has been checked against go.sum
	}
	// With -trimpath, it shares compiled packages with make dist.
	sh.run("go", "install", "-modcacherw", "-trimpath", module+"/cmd/...@"+release)
	doTheMainJob(t, bin)
}

// doTheMainJob has an installed agent report to an installed hub.
func doTheMainJob(t *testing.T, bin string) {
	hub, agent := filepath.Join(bin, "fleetstream"), filepath.Join(bin, "fleetstream-agent")
	nats, web := harness.FreeAddress(t), harness.FreeAddress(t)
	sh := shell{t, t.TempDir(), []string{"FLEETSTREAM_NATS=nats://" + nats, "FLEETSTREAM_API=http://" + web}}
	for _, program := range []string{hub, agent} {
		if version := sh.run(program, "--version"); !strings.Contains(version, release) {
			t.Errorf("%s says that it is %q", program, version)
		}
	}
	harness.Start(t, sh.command(hub, "serve", "--listen", nats, "--http", web))
	harness.AwaitReady(t, "http://"+web)

	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(apiServer.Close)
	harness.Must(t, os.WriteFile(filepath.Join(sh.dir, "kubeconfig"), fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", apiServer.URL), 0o600))
	harness.Start(t, sh.command(agent, "--cluster", "shop-12", "--kubeconfig", "kubeconfig", "--data", "outbox"))
	harness.Eventually(t, func() error {
		if out := sh.run(hub, "get", "clusters", "-o", "json"); !strings.Contains(out, `"ClusterReady"`) {
			return fmt.Errorf("shop-12 is not ready: %s", out)
		}
		return nil
	})
	sh.run(hub, "replay", "--verify")
	for _, page := range []string{"/v1/clusters/shop-12", "/clusters/shop-12"} {
		harness.Eventually(t, func() error {
			_, err := harness.Get("http://" + web + page)
			return err
		})
	}
}
