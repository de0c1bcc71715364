//go:build real && linux

package fault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/cli/doctor"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
	"github.com/fleetstream/fleetstream/test/harness"
)

// rig is three NATS servers, two or three hubs, four real agents, and a simulated fleet.
type rig struct {
	t   *testing.T
	rng *rand.Rand
	// programs holds the paths of binaries, and dir the keys and credentials.
	programs map[string]string
	dir      string

	hosts   int
	servers []*server
	urls    string
	hubs    []*hubProcess
	sites   []*site

	client *client.Client
	cli    harness.CLI
	shard  streams.Shard
	load   *harness.Ledger
	seen   witness
	judged int

	rules int
	// cut says that a tail was cut on purpose, after which an ended epoch may differ from the log.
	cut        bool
	canaries   int
	noisyCreds string
	// These faults last while the plan goes on.
	mendLink func()
	fullSite *site
}

type server struct {
	*host
	config string
}

type hubProcess struct {
	*host
	spec hubSpec
	// archive is the folder to which spec.Archive leads.
	archive string
}

func (h *hubProcess) url() string { return "http://" + h.spec.HTTP }

func newRig(t *testing.T, seed uint64, programs map[string]string) *rig {
	makeBridge(t)
	r := &rig{t: t, rng: rand.New(rand.NewPCG(seed, 0)), programs: programs, dir: t.TempDir(), rules: processors.Rules}
	keys := filepath.Join(r.dir, "keys")
	r.cli = harness.NewCLI(t, "nats://"+observer, "http://"+observer)
	r.cli.Program = programs["fleetstream"]
	r.startServers(r.cli.OK("nats-setup", "--data", keys))
	for i := range 2 + seed%2 {
		h := &hubProcess{host: r.newHost(fmt.Sprint("hub", i), 1024)}
		h.spec = hubSpec{Data: filepath.Join(string(h.disk), "data"), HTTP: h.address + ":8480", NATS: r.urls}
		harness.Must(t, os.CopyFS(h.spec.Data, os.DirFS(keys)))
		r.giveArchive(h, seed%2 == 1)
		r.hubs = append(r.hubs, h)
		r.start(h)
		if i == 0 {
			r.awaitHubs()
			keys = r.shareKeys(h)
		}
	}
	r.awaitHubs()
	admin := filepath.Join(keys, "admin.creds")
	r.cli.Env = append(r.cli.Env, "FLEETSTREAM_NATS="+r.urls, "FLEETSTREAM_CREDS="+admin)
	r.client = harness.Connect(t, client.Config{URL: r.urls, Creds: admin})
	r.shard, r.load = harness.Shard(r.client), harness.StartLoad(t, r.client, seed, 60)
	r.awaitFlow()
	r.noisyCreds = r.enroll("noisy")
	r.startSites()
	return r
}

// bearer signs in every HTTP request of the run.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// shareKeys returns a folder with the secrets of the first hub.
func (r *rig) shareKeys(first *hubProcess) string {
	keys := filepath.Join(r.dir, "shared")
	harness.Must(r.t, os.CopyFS(filepath.Join(keys, auth.KeysDir), os.DirFS(filepath.Join(first.spec.Data, auth.KeysDir))))
	for _, name := range []string{"admin.creds", auth.TokenFile} {
		secret, err := os.ReadFile(filepath.Join(first.spec.Data, name))
		harness.Must(r.t, errors.Join(err, os.WriteFile(filepath.Join(keys, name), secret, 0o600)))
		if name == auth.TokenFile {
			http.DefaultClient.Transport = bearer(bytes.TrimSpace(secret))
		}
	}
	return keys
}

func (r *rig) startServers(accounts string) {
	var urls, routes []string
	for i := range 3 {
		s := &server{host: r.newHost(fmt.Sprint("n", i), 512), config: filepath.Join(r.dir, fmt.Sprint("n", i, ".conf"))}
		r.servers, urls, routes = append(r.servers, s), append(urls, "nats://"+s.address+":4222"), append(routes, `"nats://`+s.address+`:6222"`)
	}
	r.urls = strings.Join(urls, ",")
	for _, s := range r.servers {
		config := fmt.Sprintf("server_name: %s\nhttp: 8222\njetstream { store_dir: %q, max_file_store: 1TB }\ncluster { name: test, port: 6222, ping_interval: \"3s\", routes: [%s] }\n%s",
			s.name, s.disk, strings.Join(routes, ", "), accounts)
		harness.Must(r.t, os.WriteFile(s.config, []byte(config), 0o600))
		r.startServer(s)
	}
	for _, s := range r.servers {
		s.awaitHealthy()
	}
}

func (r *rig) startServer(s *server) {
	s.Process = harness.Start(r.t, s.command(r.programs["nats-server"], "-c", s.config))
}

func (s *server) awaitHealthy() {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		_, err := harness.Get("http://" + s.address + ":8222/healthz")
		return err
	})
}

func (r *rig) start(h *hubProcess) {
	h.spec.Rules = r.rules
	spec, err := json.Marshal(h.spec)
	harness.Must(r.t, err)
	cmd := h.command(os.Args[0])
	cmd.Env = append(os.Environ(), hubVariable+"="+string(spec))
	h.Process = harness.Start(r.t, cmd)
}

func (r *rig) awaitHubs() {
	r.t.Helper()
	for _, h := range r.hubs {
		harness.AwaitReady(r.t, h.url())
	}
}

// awaitReplicas waits until the cluster can afford to lose a server.
func (r *rig) awaitReplicas() {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		for _, f := range doctor.Examine(r.t.Context(), r.shard) {
			if f.Result != doctor.OK && (f.Check == "replicas" || f.Check == "streams") {
				return errors.New(f.Detail)
			}
		}
		return nil
	})
	for _, s := range r.servers {
		s.awaitHealthy()
	}
}

// writer returns the hub that says it is the only writer.
func (r *rig) writer() (found *hubProcess) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		var writers []*hubProcess
		for _, h := range r.hubs {
			if log := h.Stderr.String(); strings.LastIndex(log, "is the writer") > strings.LastIndex(log, "stands by") {
				writers = append(writers, h)
			}
		}
		if len(writers) != 1 {
			return fmt.Errorf("%d hubs are writing", len(writers))
		}
		found = writers[0]
		return nil
	})
	return found
}

// open returns a stream once it has a leader.
func (r *rig) open(stream streams.Stream) (h streams.Handle) {
	r.t.Helper()
	harness.Eventually(r.t, func() (err error) {
		if h, err = stream.Open(r.t.Context()); err == nil && h.CachedInfo().Cluster.Leader == "" {
			err = errors.New("no leader")
		}
		return err
	})
	return h
}

func (r *rig) anyStream() streams.Stream {
	return []streams.Stream{r.shard.Log(), r.shard.Status()}[r.rng.IntN(2)]
}

// leader returns the server that leads the log or the status stream.
func (r *rig) leader() *server {
	r.awaitReplicas()
	name := r.open(r.anyStream()).CachedInfo().Cluster.Leader
	return r.servers[name[1]-'0']
}

// awaitFlow waits until a new entry has given a stored event, and returns how long that took.
func (r *rig) awaitFlow() time.Duration {
	r.t.Helper()
	began := time.Now()
	r.canaries++
	failures := 0
	name := fmt.Sprintf("canary-%d", r.canaries)
	subject := events.EventSubject(r.shard.Name, &events.Header{Cluster: name, Type: events.TypeHealth})
	harness.Eventually(r.t, func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		if err := r.client.Publish(ctx, events.Entry{Payload: &events.Register{Cluster: name}}); err != nil {
			if failures++; failures%3 == 0 {
				_ = r.client.JetStream().Conn().ForceReconnect() // its server may be the one that is split off
			}
			return err
		}
		ctx, cancel = context.WithTimeout(r.t.Context(), 2*time.Second) // the link may be slow
		defer cancel()
		status, err := r.shard.Status().Open(ctx)
		if err == nil {
			_, err = status.Latest(ctx, subject)
		}
		return err
	})
	return time.Since(began)
}

func (r *rig) verify(epochs int) {
	r.t.Helper()
	// What follows a lost tail is folded from the snapshot after its resync, which may be on its way.
	harness.Eventually(r.t, func() error { return check(r.t, r.client, epochs, r.cut) })
	harness.Eventually(r.t, func() error { return r.load.Audit(r.t.Context()) })
}
