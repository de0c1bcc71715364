package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// startOnHost runs what a container would, with its paths and addresses replaced by the test's.
func startOnHost(t *testing.T, program string, args []string, env map[string]string, onHost *strings.Replacer) {
	t.Helper()
	cmd := exec.Command(harness.Binary(t, program))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, onHost.Replace(arg))
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+onHost.Replace(value))
	}
	harness.Start(t, cmd)
}

func TestTheComposeFilesProcessesFormACluster(t *testing.T) {
	t.Parallel()
	services := decode[struct {
		Services map[string]struct {
			Image       string
			Command     []string
			Environment map[string]string
		}
	}](t, read(t, "compose/compose.yaml")).Services

	var network []string
	for name := range services {
		network = append(network, name+":4222", harness.FreeAddress(t), name+":6222", harness.FreeAddress(t), name+":8480", harness.FreeAddress(t))
	}
	resolve := strings.NewReplacer(network...).Replace
	for name, service := range services {
		dir, program := t.TempDir(), "fleetstream"
		onHost := []string{"/data", dir, "/etc/nats", dir}
		for _, port := range []string{":4222", ":6222", ":8480"} {
			onHost = append(onHost, "0.0.0.0"+port, resolve(name+port))
		}
		replacer := strings.NewReplacer(append(onHost, network...)...)
		if strings.HasPrefix(service.Image, "nats:") {
			program = "nats-server"
			harness.Must(t, os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(replacer.Replace(read(t, "compose/nats.conf"))), 0o600))
		}
		startOnHost(t, program, service.Command, service.Environment, replacer)
	}

	harness.AwaitReady(t, resolve("http://hub-1:8480"))
	harness.AwaitReady(t, resolve("http://hub-2:8480"))
	c := harness.Connect(t, client.Config{URL: resolve("nats://nats-3:4222")})
	harness.Publish(t, c, harness.Probe("shop-12", events.True))
	harness.AwaitCondition(t, c, "shop-12", events.ConditionReady, events.True)
	log, err := harness.Shard(c).Log().Open(t.Context())
	if harness.Must(t, err); log.CachedInfo().Config.Replicas != 3 {
		t.Errorf("the log has %d replicas", log.CachedInfo().Config.Replicas)
	}
}
