package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

func TestStalledReadersHoldBoundedMemoryAndGiveWay(t *testing.T) {
	s, page := new(Server), make([]byte, 16<<20) // more than the kernel buffers
	var sending, refused atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		sending.Add(1)
		s.send(w, http.StatusOK, "text/plain", page)
		refused.Add(1)
	}))
	defer server.Close()
	const readers = 20
	for range readers {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: hub\r\n\r\n")
	}
	await := func(what string, holds func() bool) {
		for began := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
			if time.Since(began) > stallLimit/2 {
				t.Fatalf("still not so: %s", what)
			}
		}
	}
	await("all but four are let go", func() bool { return sending.Load() == readers && refused.Load() >= readers-4 })
	await("a client that reads is served", func() bool {
		resp, err := http.Get(server.URL)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		n, _ := io.Copy(io.Discard, resp.Body)
		return n == int64(len(page))
	})
}
