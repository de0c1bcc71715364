//go:build real && linux

package fault

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/test/harness"
)

// plan deals out the kinds of fault evenly, in a seeded order, with the harmful ones in the last third.
func (r *rig) plan(n int) (plan []fault) {
	deal := func(kinds []fault, n int) {
		for end := len(plan) + n; len(plan) < end; {
			for _, i := range r.rng.Perm(len(kinds))[:min(len(kinds), end-len(plan))] {
				plan = append(plan, kinds[i])
			}
		}
	}
	if *onlyFlag != "" {
		only := regexp.MustCompile(*onlyFlag)
		kinds := slices.DeleteFunc(slices.Concat(harmless, harmful), func(f fault) bool { return !only.MatchString(f.name) })
		if len(kinds) == 0 {
			r.t.Fatalf("no kind of fault matches %s", only)
		}
		deal(kinds, n)
		return plan
	}
	late := n / 3
	if n <= len(harmless)+len(harmful) {
		deal(harmless, max(0, n-len(harmful)))
		deal(harmful, min(n, len(harmful)))
		return plan
	}
	deal(harmless, n-late)
	deal(slices.Concat(harmful, harmful, harmless), late)
	return plan
}

// tally gathers how long each kind of fault stopped status. Nothing asserts these times.
type tally struct {
	sync.Mutex
	stalls map[string][]time.Duration
	took   time.Duration
}

func (y *tally) print(t *testing.T) {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(y.stalls)) {
		all := slices.Sorted(slices.Values(y.stalls[name]))
		total += len(all)
		line := fmt.Sprintf("%-36s %4d times", name, len(all))
		if most := all[len(all)-1]; most > 0 {
			line += fmt.Sprintf("; status stood still for a median of %4.1fs, at most %4.1fs", all[len(all)/2].Seconds(), most.Seconds())
		}
		t.Log(line)
	}
	t.Logf("%d faults in all, which took %.1fs each", total, y.took.Seconds()/float64(max(total, 1)))
}

// runVariable makes the test binary carry out one run, in the namespaces that it was started in.
const runVariable = "FLEETSTREAM_TEST_RUN"

type runSpec struct {
	Seed     uint64
	Programs map[string]string
	// Result is the file to which the run appends an outcome for each fault.
	Result string
}

type outcome struct {
	Fault       string
	Stall, Took time.Duration
}

// TestRealFaultPlan needs root. Its runs share nothing, and go side by side as far as -parallel allows.
func TestRealFaultPlan(t *testing.T) {
	if text := os.Getenv(runVariable); text != "" {
		var spec runSpec
		harness.Must(t, json.Unmarshal([]byte(text), &spec))
		carryOut(t, spec)
		return
	}
	programs := map[string]string{}
	for _, name := range []string{"fleetstream", "fleetstream-agent", "nats-server"} {
		programs[name] = harness.Binary(t, name)
	}
	y := &tally{stalls: map[string][]time.Duration{}}
	t.Cleanup(func() { y.print(t) })
	for seed := *seedFlag; seed < *seedFlag+uint64(*runsFlag); seed++ {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			spec := runSpec{seed, programs, filepath.Join(t.TempDir(), "result")}
			text, err := json.Marshal(spec)
			harness.Must(t, err)
			cmd := sandboxed(exec.Command(os.Args[0], "-test.run=^TestRealFaultPlan$", "-test.v",
				fmt.Sprint("-faults=", *faultsFlag), "-only="+*onlyFlag, fmt.Sprint("-silence=", *silenceFlag)))
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), runVariable+"="+string(text), "TMPDIR="+t.TempDir()), t.Output(), t.Output()
			runtime.LockOSThread() // the run ends with the thread that started it
			err = cmd.Run()
			y.add(spec.Result)
			harness.Must(t, err)
		})
	}
}

func (y *tally) add(path string) {
	y.Lock()
	defer y.Unlock()
	data, _ := os.ReadFile(path) // a run that fails early leaves none
	var o outcome
	for results := json.NewDecoder(bytes.NewReader(data)); results.Decode(&o) == nil; {
		y.stalls[o.Fault], y.took = append(y.stalls[o.Fault], o.Stall), y.took+o.Took
	}
}

func carryOut(t *testing.T, spec runSpec) {
	result, err := os.Create(spec.Result)
	harness.Must(t, err)
	defer result.Close()
	r := newRig(t, spec.Seed, spec.Programs)
	for _, f := range r.plan(*faultsFlag) {
		began := time.Now()
		time.Sleep(time.Duration(r.rng.IntN(500)) * time.Millisecond) // where in the hubs' rhythm it strikes
		t.Logf("%s %s", time.Now().Format(time.TimeOnly), f.name)
		stall := f.inject(r)
		r.awaitFlow()
		r.awaitHubs()
		r.judgeSites()
		harness.Must(t, json.NewEncoder(result).Encode(outcome{f.name, stall, time.Since(began)}))
	}
	r.awaitSites()
	r.load.Stop()
	r.awaitFlow()
	r.verify(r.epochs())
	harness.Eventually(t, func() error { return harness.BucketAgrees(t.Context(), r.client) })
	for _, h := range r.hubs {
		harness.Eventually(t, func() error { return harness.APIAgrees(t.Context(), r.client, h.url()) })
	}
	r.verifyArchives()
	t.Logf("%d sightings of sites were true", r.judged)
}
