package client_test

import (
	"context"
	"io"
	"net"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestAConnectionThatWasGivenUpIsClosed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close it in the end
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer mute.Close()
	c, err := client.Connect(client.Config{URL: "nats://" + mute.Addr().String(), Wait: true}, nats.Timeout(50*time.Millisecond))
	harness.Must(t, err)
	defer c.Close()
	for attempt := range 3 {
		conn, err := mute.Accept()
		harness.Must(t, err)
		harness.Must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("attempt %d stayed open: %v", attempt, err)
		}
		conn.Close()
	}
}

func TestOneOfSeveralServersGetsLittleTimeUntilAllAreAway(t *testing.T) {
	var given []time.Duration
	grown := make(chan struct{})
	unreachable := &net.Dialer{ControlContext: func(ctx context.Context, _, _ string, _ syscall.RawConn) error {
		if deadline, _ := ctx.Deadline(); len(given) == 0 || given[len(given)-1] <= 3*time.Second {
			if given = append(given, time.Until(deadline)); given[len(given)-1] > 3*time.Second {
				close(grown)
			}
		}
		return syscall.EHOSTUNREACH
	}}
	c, err := client.Connect(client.Config{URL: harness.FreeAddress(t) + "," + harness.FreeAddress(t), Wait: true}, nats.Dialer(unreachable))
	harness.Must(t, err)
	defer c.Close()
	select {
	case <-grown:
	case <-time.After(time.Minute):
		t.Fatal("a slow link never gets more time")
	}
	if given[0] > 3*time.Second {
		t.Errorf("the first server may take %s", given[0])
	}
}
