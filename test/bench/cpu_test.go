//go:build bench

package bench

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/test/harness"
)

// ticks adds up fields of /proc that count processor time.
func ticks(t *testing.T, fields ...string) (total time.Duration) {
	for _, field := range fields {
		n, err := strconv.Atoi(field)
		harness.Must(t, err)
		total += time.Duration(n) * 10 * time.Millisecond
	}
	return total
}

// cpu returns the user and system time that processes have used.
func cpu(t *testing.T, pids ...int) (total time.Duration) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		harness.Must(t, err)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		total += ticks(t, fields[11:13]...)
	}
	return total
}

// cpuEach returns the microseconds that processes spend on each of the things that work counts.
func cpuEach(t *testing.T, work func() int, pids ...int) float64 {
	before := cpu(t, pids...)
	n := work()
	return float64((cpu(t, pids...) - before).Microseconds()) / float64(n)
}

// watchHost adds a warning to the table if, in a virtual machine, the host takes more than 1% of
// the processor time during a test. Its figures are then the neighbours' as much as the product's.
func watchHost(t *testing.T) {
	stolen := func() time.Duration {
		stat, err := os.ReadFile("/proc/stat")
		harness.Must(t, err)
		return ticks(t, strings.Fields(string(stat))[8])
	}
	before, began := stolen(), time.Now()
	t.Cleanup(func() {
		if share := (stolen() - before).Seconds() / time.Since(began).Seconds() / float64(runtime.NumCPU()); share > 0.01 {
			note("**"+t.Name()+" was disturbed**", fmt.Sprintf("the host took %.1f%% of the processor time", 100*share))
		}
	})
}
