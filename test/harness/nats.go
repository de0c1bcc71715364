package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// NATSServer is one nats-server process with JetStream. It can be started again on its data and ports.
type NATSServer struct {
	*Process
	Name string
	// Address is the HOST:PORT for clients.
	Address string

	t               testing.TB
	monitor, config string
}

// StartNATS starts one server, or a cluster of several, and returns when JetStream has a leader.
// The settings are added to each server's jetstream block.
func StartNATS(t testing.TB, size int, settings ...string) []*NATSServer {
	t.Helper()
	var servers []*NATSServer
	var routes []string
	for range size {
		routes = append(routes, FreeAddress(t))
	}
	for i := range size {
		dir := t.TempDir()
		s := &NATSServer{t: t, Name: fmt.Sprintf("n%d", i), Address: FreeAddress(t), monitor: FreeAddress(t), config: filepath.Join(dir, "nats.conf")}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\nmax_file_store: 1TB\n%s\n}\n",
			s.Name, s.Address, s.monitor, dir, strings.Join(settings, "\n"))
		if size > 1 {
			// Without advertising, a client that is given a proxy's address learns of no way around it.
			config += fmt.Sprintf("cluster { name: test, listen: %q, no_advertise: true, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		Must(t, errors.Join(os.WriteFile(s.config, []byte(config+"include more.conf\n"), 0o600), os.WriteFile(filepath.Join(dir, "more.conf"), nil, 0o600)))
		s.Start()
		servers = append(servers, s)
	}
	for _, s := range servers {
		s.AwaitHealthy()
	}
	return servers
}

// Start starts a server that has ended.
func (s *NATSServer) Start() {
	s.t.Helper()
	s.Process = Start(s.t, exec.Command(Binary(s.t, "nats-server"), "-c", s.config))
}

// Reload gives a running server these top-level settings, in place of any that an earlier call gave.
func (s *NATSServer) Reload(settings string) {
	s.t.Helper()
	before, err := Get("http://" + s.monitor + "/varz")
	Must(s.t, errors.Join(err, os.WriteFile(filepath.Join(filepath.Dir(s.config), "more.conf"), []byte(settings), 0o600)))
	s.Signal(syscall.SIGHUP)
	loaded := regexp.MustCompile(`"config_load_time".*`)
	Eventually(s.t, func() error {
		after, err := Get("http://" + s.monitor + "/varz")
		if loaded.FindString(after) == loaded.FindString(before) {
			return errors.New("the server has not reloaded")
		}
		return err
	})
}

// AwaitHealthy waits until the server's streams are current.
func (s *NATSServer) AwaitHealthy() {
	s.t.Helper()
	Eventually(s.t, func() error {
		_, err := Get("http://" + s.monitor + "/healthz")
		return err
	})
}

// URLs returns the value of --nats that reaches these servers.
func URLs(servers []*NATSServer) string {
	var urls []string
	for _, s := range servers {
		urls = append(urls, "nats://"+s.Address)
	}
	return strings.Join(urls, ",")
}
