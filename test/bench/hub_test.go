//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/test/harness"
)

// hub is the real binary, serving.
type hub struct {
	*harness.Process
	t          *testing.T
	cli        harness.CLI
	admin      client.Config
	client     *client.Client
	data, http string
	nats       string
	args       []string
}

// startHub serves on the embedded server unless the flags name another.
func startHub(t *testing.T, flags ...string) *hub { return startProgram(t, "", flags...) }

// startProgram is startHub for another binary than this tree's.
func startProgram(t *testing.T, program string, flags ...string) *hub {
	listen, address := harness.FreeAddress(t), harness.FreeAddress(t)
	h := &hub{t: t, data: t.TempDir(), nats: "nats://" + listen, http: "http://" + address}
	if i := slices.Index(flags, "--nats"); i >= 0 {
		h.nats = flags[i+1]
	}
	h.cli = harness.NewCLI(t, h.nats, h.http)
	h.cli.Program = program
	h.args = append([]string{"serve", "--data", h.data, "--listen", listen, "--http", address, "--pprof"}, flags...)
	cfg := client.Config{URL: h.nats}
	if slices.Contains(flags, "--auth") {
		cert, key, ca := harness.Certificate(t)
		h.args = append(h.args, "--tls-cert", cert, "--tls-key", key, "--ca", ca)
		cfg.Creds = filepath.Join(h.data, "admin.creds")
		h.cli.Env = append(h.cli.Env, "FLEETSTREAM_CREDS="+cfg.Creds)
	}
	h.start()
	h.admin = cfg
	h.client = h.connect()
	return h
}

// connect is without the harness's frequent pings, which time out while this process is at its busiest.
func (h *hub) connect() *client.Client {
	c, err := client.Connect(h.admin)
	harness.Must(h.t, err)
	h.t.Cleanup(c.Close)
	return c
}

func (h *hub) start() {
	h.Process = h.cli.Start(h.args...)
	harness.Within(h.t, 10*time.Minute, func() error {
		_, err := harness.Get(h.http + "/readyz")
		return err
	})
}

// setPolicy makes every changed probe an event, and sets when clusters fall silent.
func (h *hub) setPolicy(silence time.Duration) {
	harness.Publish(h.t, h.client, events.Entry{Payload: &events.Policy{
		Name: "bench", SuccessThreshold: new(events.Duration(0)), FailureThreshold: new(events.Duration(0)), SilenceLimit: new(events.Duration(silence)),
	}})
}

func (h *hub) open(stream func(streams.Shard) streams.Stream) streams.Handle {
	var handle streams.Handle
	harness.Eventually(h.t, func() (err error) {
		handle, err = stream(harness.Shard(h.client)).Open(h.t.Context())
		return err
	})
	return handle
}

// await waits until the hub's status passes a check.
func (h *hub) await(done func(control.Status) bool) {
	harness.Within(h.t, 10*time.Minute, func() error {
		status, err := control.GetStatus.Ask(h.t.Context(), h.client.JetStream().Conn(), events.DefaultShard, control.None{})
		if err == nil && !done(status) {
			err = fmt.Errorf("the hub is at %+v", status)
		}
		return err
	})
}

// settle waits until the fold and every projection hold all that is in the log.
func (h *hub) settle() {
	last := h.open(streams.Shard.Log).State.LastSeq
	h.await(func(s control.Status) bool { return s.Fold.Seq >= last })
	var seq uint64
	h.await(func(s control.Status) bool {
		if seq == 0 {
			seq = s.StatusSeq
		}
		return !slices.ContainsFunc(s.Projections, func(l control.Lag) bool { return l.Seq < seq })
	})
}

// awaitQuiet lets the hub finish the snapshot and the segments that a burst has made due. At rest it uses under so many cores.
func (h *hub) awaitQuiet(cores float64) {
	const spell = 3 * time.Second
	harness.Within(h.t, 10*time.Minute, func() error {
		before := cpu(h.t, h.PID())
		time.Sleep(spell)
		if used := cpu(h.t, h.PID()) - before; used.Seconds() > cores*spell.Seconds() {
			return fmt.Errorf("the hub used %s of CPU in %s", used, spell)
		}
		return nil
	})
}

// profile saves CPU profiles, if they are wanted, of four seconds each until stop is called. pprof adds them up.
func (h *hub) profile(name string) (stop func()) {
	ctx, cancel := context.WithCancel(h.t.Context())
	var saving sync.WaitGroup
	saving.Go(func() {
		for i := 0; *profileFlag != "" && ctx.Err() == nil; i++ {
			h.saveProfile(fmt.Sprintf("%s-%03d", name, i), "profile?seconds=4")
		}
	})
	return func() { cancel(); saving.Wait() }
}

func (h *hub) saveProfile(name, path string) {
	if *profileFlag == "" {
		return
	}
	data, err := h.get("/debug/pprof/" + path)
	if err == nil {
		err = os.WriteFile(filepath.Join(*profileFlag, name+".pprof"), data, 0o600)
	}
	if err != nil {
		fmt.Println("no profile:", err)
	}
}

func (h *hub) get(path string) ([]byte, error) {
	req, _ := http.NewRequest(http.MethodGet, h.http+path, nil)
	if token, err := os.ReadFile(filepath.Join(h.data, "api.token")); err == nil {
		req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return io.ReadAll(resp.Body)
}

// mebibytes returns a line of the process's status: VmRSS is its memory now, VmHWM its peak.
func (h *hub) mebibytes(line string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.PID()))
	harness.Must(h.t, err)
	_, rest, _ := strings.Cut(string(status), line+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	harness.Must(h.t, err)
	return kib / 1024
}

// diskMebibytes adds up the files of the data folder whose path holds a text.
func (h *hub) diskMebibytes(part string) (total float64) {
	_ = filepath.Walk(h.data, func(path string, info fs.FileInfo, err error) error { // files come and go meanwhile
		if err == nil && !info.IsDir() && strings.Contains(path, part) {
			total += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return total
}

// crash kills the hub, and returns how long it takes to be ready again.
func (h *hub) crash() time.Duration {
	h.Kill()
	began := time.Now()
	h.start()
	took := time.Since(began)
	fmt.Printf("%s: ready %.1f s after SIGKILL\n", h.t.Name(), took.Seconds())
	harness.Eventually(h.t, h.client.JetStream().Conn().Flush)
	return took
}
