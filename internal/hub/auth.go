package hub

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/broker"
	"github.com/fleetstream/fleetstream/internal/access/gate"
	"github.com/fleetstream/fleetstream/internal/access/roster"
)

// Security says who may reach a hub, and how.
type Security struct {
	// Auth requires credentials. Listening beyond loopback implies it, and TLS, unless Insecure.
	Auth, Insecure bool
	// WebSocket is a second address of the embedded NATS server, or "".
	WebSocket string
	// Cert and Key are the files of the user's own certificate, in place of a generated one.
	Cert, Key string
	// Names are more host names and addresses by which the hub is dialled.
	Names []string
	// CA is a file of certificates that credentials carry besides the hub's own.
	CA string
	// Limit is each site's rate.
	Limit gate.Limit
}

// listeners returns the hub's addresses, by the flags that set them.
func (c Config) listeners() (addresses [][2]string) {
	if c.embedded() {
		addresses = append(addresses, [2]string{"--listen", c.Listen})
	}
	if c.Security.WebSocket != "" {
		addresses = append(addresses, [2]string{"--websocket", c.Security.WebSocket})
	}
	return append(addresses, [2]string{"--http", c.HTTP})
}

func (c Config) validateSecurity() error {
	for _, l := range c.listeners() {
		if _, _, err := net.SplitHostPort(l[1]); err != nil {
			return fmt.Errorf("%s %q must be HOST:PORT", l[0], l[1])
		}
	}
	s := c.Security
	for _, name := range s.Names {
		host := strings.ToLower(strings.TrimPrefix(name, "*."))
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(host)) > 0 {
			return fmt.Errorf("--tls-name %q must be a host name or an IP address, with no port", name)
		}
	}
	switch {
	case (s.Cert == "") != (s.Key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case s.Cert != "" && s.Insecure:
		return errors.New("--insecure turns TLS off, so it cannot go with --tls-cert")
	case s.WebSocket != "" && !c.embedded():
		return errors.New("--websocket is for the embedded server; with --nats, turn WebSocket on in your servers")
	case s.Limit.Rate < 1 || s.Limit.Burst < 1:
		return errors.New("--agent-rate and --agent-burst must be 1 or more")
	}
	return nil
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func loopback(address string) bool {
	host := hostOf(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// exposed reports whether a listener implies credentials and TLS.
func (c Config) exposed(address string) bool {
	return address != "" && !loopback(address) && !c.Security.Insecure
}

// Authenticates reports whether the hub will require credentials.
func (c Config) Authenticates() bool {
	return c.Security.Auth || slices.ContainsFunc(c.listeners(), func(l [2]string) bool { return c.exposed(l[1]) })
}

// security is Security at work. Without authentication, it has no keys and no roster.
type security struct {
	cfg Config
	// The TLS of each listener is nil if it has none.
	natsTLS, webSocketTLS, httpTLS *tls.Config

	keys      *auth.Keys
	admin     auth.Identity
	token     string
	adminFile string
	// ca is what credentials carry.
	ca []byte

	roster *roster.Roster
	door   gate.Door
	open   atomic.Bool
}

func openSecurity(cfg Config) (*security, error) {
	s := &security{cfg: cfg}
	var err error
	if cfg.Authenticates() {
		if s.keys, err = auth.OpenKeys(cfg.Data); err != nil {
			return nil, err
		}
	} else if cfg.Security.Insecure {
		cfg.Log.Warn().Msg("--insecure: whoever reaches this hub can read and change everything")
	} else if _, err := os.Stat(filepath.Join(cfg.Data, auth.KeysDir)); err == nil {
		cfg.Log.Warn().Msg("the data folder holds keys, but --auth is off: enrolled sites cannot deliver")
	}
	if err := s.openTLS(); err != nil || s.keys == nil {
		return s, err
	}
	s.admin = s.keys.Admin()
	if s.token, err = s.keys.Token(); err != nil {
		return nil, err
	}
	if s.ca, err = s.keys.Trust(cfg.Security.CA); err != nil {
		return nil, err
	}
	if s.adminFile, err = s.keys.SaveAdmin(s.natsTLS != nil, s.ca); err != nil {
		return nil, err
	}
	cfg.Log.Info().Str("creds", s.adminFile).Msg("credentials are required")
	return s, nil
}

func (s *security) openTLS() (err error) {
	cfg, own := s.cfg, s.cfg.Security.Cert != ""
	var config *tls.Config
	if own {
		config, err = auth.FileTLS(cfg.Security.Cert, cfg.Security.Key)
	} else if s.keys != nil {
		config, err = s.keys.CA.ServerTLS(s.names())
	}
	if cfg.embedded() && (own || cfg.exposed(cfg.Listen)) {
		s.natsTLS = config
	}
	if own || cfg.exposed(cfg.Security.WebSocket) {
		s.webSocketTLS = config
	}
	if cfg.exposed(cfg.HTTP) {
		s.httpTLS = config
	}
	return err
}

// names returns what a generated certificate is good for.
func (s *security) names() []string {
	names := append(auth.OwnNames(), s.cfg.Security.Names...)
	for _, l := range s.cfg.listeners() {
		if host := hostOf(l[1]); host != "" {
			names = append(names, host)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// secure completes the embedded server's settings.
func (s *security) secure(cfg broker.Config) broker.Config {
	cfg.TLS, cfg.WebSocket, cfg.WebSocketTLS = s.natsTLS, s.cfg.Security.WebSocket, s.webSocketTLS
	if s.keys != nil {
		cfg.Operator = s.keys.Operator()
	}
	return cfg
}

// holder returns whose key this is, if it is good.
func (s *security) holder(key string) (auth.Identity, bool) {
	if key == s.admin.Key {
		return s.admin, true
	}
	return s.roster.Holder(key)
}

// WebSocketURL returns the address that Security.WebSocket opened.
func (h *Hub) WebSocketURL() string { return h.broker.WebSocketURL() }
