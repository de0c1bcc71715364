package outbox

import (
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValues(func() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
})

// sinceBoot reads a clock that outlives the process and, unlike Go's, runs while the machine sleeps.
func sinceBoot() (boot string, uptime time.Duration, ok bool) {
	var ts unix.Timespec
	boot, err := bootID()
	ok = err == nil && unix.ClockGettime(unix.CLOCK_BOOTTIME, &ts) == nil
	return boot, time.Duration(ts.Nano()), ok
}
