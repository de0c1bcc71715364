package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

func TestExitCodes(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"--version", "fleetstream-agent ", 0},
		{"--help", "--outbox-size", 0},
		{"", "--cluster is required", 2},
		{"--colour", "unknown flag", 2},
		{"run", "unexpected argument", 2},
		{"--cluster Shop_12", "--cluster: ", 2},
		{"--cluster a", "--kubeconfig is required", 2},
		{"--cluster a --watch deployments,Secrets", "never reads Secrets", 2},
		{"--cluster a --interval 0s", "--interval", 2},
		{"--cluster a --outbox-size 64", "--outbox-size", 2},
		{"--cluster a --http 8080", "HOST:PORT", 2},
		{"--cluster a --kubeconfig absent", "absent", 1},
		{"--cluster a --context lab", "--context needs --kubeconfig", 2},
		{"--cluster a --exclude-namespace a/b", "--exclude-namespace", 2},
		{"--cluster a --health-rules absent", "absent", 1},
		{"--cluster a --health-rules main.go", "main.go", 1},
		{"--cluster a --all-contexts", "leave out --cluster", 2},
		{"--all-contexts --data x --kubeconfig " + os.DevNull, "no context in", 1},
		{"--creds main.go", "not a NATS credentials file", 1},
	} {
		var out strings.Builder
		code := run(t.Context(), strings.Fields(c.args), func(string) string { return "" }, &out, &out)
		if code != c.code || !strings.Contains(out.String(), c.says) {
			t.Errorf("%q: exit %d, want %d and %q in:\n%s", c.args, code, c.code, c.says, &out)
		}
	}
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	env := map[string]string{
		"FLEETSTREAM_CLUSTER": "a", "FLEETSTREAM_INTERVAL": "5s\r\n", "FLEETSTREAM_OUTBOX_SIZE": "1Mi",
		"FLEETSTREAM_WATCH": "deployments, HelmRelease", "FLEETSTREAM_REQUESTS": "true", "FLEETSTREAM_VERSION": "1.2",
	}
	var o options
	must(t, parse(o.flags(), []string{"--cluster", "b"}, func(name string) string { return env[name] }))
	must(t, o.checkValues())
	must(t, o.readWatch())
	if o.Cluster != "b" || o.Interval != 5*time.Second || o.OutboxSize != 1<<20 || !o.Requests || fmt.Sprint(o.Watch) != "[deployments helmrelease]" {
		t.Errorf("got %+v", o)
	}
}

func TestAKubeconfigNeedsAContext(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	o := options{kubeconfig: filepath.Join(t.TempDir(), "config")}
	must(t, os.WriteFile(o.kubeconfig, []byte(`{apiVersion: v1, kind: Config,
  clusters: [{name: lab, cluster: {server: "https://127.0.0.1:6443"}}], contexts: [{name: lab, context: {cluster: lab}}]}`), 0o600))
	if err := o.readKubeconfig(); err == nil || !strings.Contains(err.Error(), "give --context") {
		t.Errorf("with no current context: %v", err)
	}
	o.context = "lab"
	must(t, o.readKubeconfig())
	if cfg, err := o.Kube(); err != nil || cfg.Host != "https://127.0.0.1:6443" {
		t.Errorf("got %v, %v", cfg, err)
	}
}

func TestContextsBecomeValidDistinctStableNames(t *testing.T) {
	seen := map[string]bool{}
	long := strings.Repeat("a", 300)
	for _, context := range []string{"lab", "Lab", "admin@lab", "admin-lab", "admin_lab", "gke_proj_europe-west1-b_prod", "..", "店", "舗", "a" + long, "b" + long,
		"arn:aws:eks:eu-west-1:111122223333:cluster/prod", "arn:aws:eks:us-east-1:111122223333:cluster/prod", "default/api-lab:6443/kube:admin"} {
		name := clusterName(context)
		if err := events.ValidateClusterName(name); err != nil || seen[name] {
			t.Errorf("%q became %q: %v", context, name, err)
		}
		seen[name] = true
	}
	if got := clusterName("lab") + " " + clusterName("admin@lab"); got != "lab admin-lab-50cc84c3" {
		t.Errorf("got %s", got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
