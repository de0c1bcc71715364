package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddress returns a loopback HOST:PORT that is the test's own until it ends, for a server that
// cannot be told to pick its port. The port lies below those that the kernel hands out, and a
// UDP port that stands for it is held so that no other test, in any process, takes it while the server is down.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 10_000, 10_000
	for range 1000 {
		port := first + rand.IntN(count)
		address := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := net.ListenPacket("udp", fmt.Sprintf("127.0.0.1:%d", port+count)) // a server may want the port's own UDP
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if l, err := net.Listen("tcp", address); err == nil {
			Must(t, l.Close())
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}
