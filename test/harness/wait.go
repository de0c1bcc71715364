// Package harness gives tests real servers on loopback, and faults to inject into them.
package harness

import (
	"testing"
	"time"
)

// Deadline is how long a test waits for anything. It is generous, since tests never assert speed.
const Deadline = 90 * time.Second

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Deadline, check)
}

// Within is Eventually for what may take longer.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// Must fails the test at once on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
