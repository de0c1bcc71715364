package broker

import (
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

func TestACrowdIsTurnedAwayUntilItHasRoom(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate
	defer web.Close()
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &web.TLS.Certificates[0], nil }}
	b, err := Start(Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", WebSocket: "127.0.0.1:0", TLS: config, WebSocketTLS: config})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Stop()
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	check := func(when string, crowded bool) {
		t.Helper()
		if b.ReconnectBacklog() != crowded {
			t.Errorf("%s: ReconnectBacklog is %t", when, !crowded)
		}
		for _, url := range []string{b.URL(), b.WebSocketURL()} {
			nc, err := nats.Connect(url, nats.Secure(&tls.Config{RootCAs: roots}), nats.Timeout(time.Minute))
			if nc.Close(); (err != nil) != crowded {
				t.Errorf("%s: connecting to %s gave %v", when, url, err)
			}
		}
	}
	check("at first", false)

	b.handshakes.SetLimit(rate.Every(time.Hour))
	for range 2 {
		b.handshakes.ReserveN(time.Now(), b.handshakes.Burst())
	}
	check("behind a long queue", true)

	b.handshakes.SetLimit(1e12)
	check("once that has passed", false)
}
