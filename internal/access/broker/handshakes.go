package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"runtime"
	"time"

	"golang.org/x/time/rate"
)

const (
	// handshakeRate is for each second and processor. It takes about a quarter of their time.
	handshakeRate = 250
	// longestQueue is well below the time for which an agent waits.
	longestQueue = 4 * time.Second
)

var errBacklog = errors.New("too many sites are connecting at once; this one will try again")

// handshakeLimiter paces TLS handshakes. If a whole fleet shook hands at once, each would take longer
// than its site waits, all would start again, and the hub's own work would stand still.
type handshakeLimiter struct{ *rate.Limiter }

func newHandshakeLimiter() handshakeLimiter {
	each := handshakeRate * runtime.GOMAXPROCS(0)
	return handshakeLimiter{rate.NewLimiter(rate.Limit(each), each/5)}
}

// pass waits for a handshake's turn, or refuses at once if that is too far off.
func (t handshakeLimiter) pass(hello *tls.ClientHelloInfo) error {
	ctx, cancel := context.WithTimeout(hello.Context(), longestQueue)
	defer cancel()
	if t.Wait(ctx) != nil {
		return errBacklog
	}
	return nil
}

// before puts the limiter ahead of all of a handshake's cryptography.
func (t handshakeLimiter) before(config *tls.Config) *tls.Config {
	if config = config.Clone(); config != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return nil, t.pass(hello) }
	}
	return config
}

// beforeSigning is for the WebSocket listener, where the server takes the earlier hook for itself.
func (t handshakeLimiter) beforeSigning(config *tls.Config) *tls.Config {
	paced := config.Clone()
	if paced != nil {
		paced.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if err := t.pass(hello); err != nil {
				return nil, err
			}
			return config.GetCertificate(hello)
		}
	}
	return paced
}

// ReconnectBacklog reports whether connections are waiting for their turn.
func (b *Broker) ReconnectBacklog() bool { return b.handshakes.Tokens() < 0 }
