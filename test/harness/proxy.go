package harness

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Proxy is a TCP link on loopback that a test can cut.
type Proxy struct {
	listener net.Listener
	target   string

	mu    sync.Mutex
	down  bool
	conns map[net.Conn]bool
	tap   func([]byte)
}

// StartProxy forwards a free port to target, which is HOST:PORT.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	p := &Proxy{listener: listener, target: target, conns: map[net.Conn]bool{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(conn)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	return p
}

// Address returns the HOST:PORT to dial.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Cut closes every connection, and refuses new ones until Mend.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	for conn := range p.conns {
		_ = conn.Close()
	}
}

// Mend takes connections again.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// Tap has look called with all that clients send, before it is passed on. It may change the bytes, or block.
func (p *Proxy) Tap(look func([]byte)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tap = look
}

type tapped struct {
	proxy *Proxy
	io.Writer
}

func (w tapped) Write(data []byte) (int, error) {
	w.proxy.mu.Lock()
	look := w.proxy.tap
	w.proxy.mu.Unlock()
	if look != nil {
		look(data)
	}
	return w.Writer.Write(data)
}

// track notes a connection as open or closed, and reports whether the link is up.
func (p *Proxy) track(conn net.Conn, open bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[conn] = true; !open {
		delete(p.conns, conn)
	}
	return !p.down
}

func (p *Proxy) forward(near net.Conn) {
	defer near.Close()
	defer p.track(near, false)
	if !p.track(near, true) {
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(tapped{p, far}, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
