package client_test

import (
	"io"
	"net"
	"runtime/debug"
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
