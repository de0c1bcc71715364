// Package access decides who may reach a hub and do what. Its subpackages hold the parts: identities,
// the roster, the gate, sessions, and the embedded server with its guard.
package access

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/internal/access/gate"
	"github.com/fleetstream/fleetstream/internal/access/session"
)

// Options say who may reach a hub, and how.
type Options struct {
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
	// OIDC lets people sign in by name. It implies Auth.
	OIDC session.OIDC
}

// Config is the options, with what they depend on.
type Config struct {
	Options
	// Data is the folder that holds the keys.
	Data string
	// Listen is the embedded server's address, unless External says that the hub uses the user's NATS.
	Listen   string
	External bool
	HTTP     string
	// ExternalURL is where people reach the web page, or "".
	ExternalURL string
	Log         zerolog.Logger
}

// listeners returns the hub's addresses, by the flags that set them.
func (c Config) listeners() (addresses [][2]string) {
	if !c.External {
		addresses = append(addresses, [2]string{"--listen", c.Listen})
	}
	if c.WebSocket != "" {
		addresses = append(addresses, [2]string{"--websocket", c.WebSocket})
	}
	return append(addresses, [2]string{"--http", c.HTTP})
}

// Validate refuses settings that cannot work, in the words of the flags.
func (c Config) Validate() error {
	for _, l := range c.listeners() {
		if _, _, err := net.SplitHostPort(l[1]); err != nil {
			return fmt.Errorf("%s %q must be HOST:PORT", l[0], l[1])
		}
	}
	s := c.Options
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
	case s.WebSocket != "" && c.External:
		return errors.New("--websocket is for the embedded server; with --nats, turn WebSocket on in your servers")
	case s.Limit.Rate < 1 || s.Limit.Burst < 1:
		return errors.New("--agent-rate and --agent-burst must be 1 or more")
	}
	return s.OIDC.Validate()
}

// exposed reports whether a listener implies credentials and TLS.
func (c Config) exposed(address string) bool {
	return address != "" && !session.Loopback(address) && !c.Insecure
}

// Authenticates reports whether the hub will require credentials.
func (c Config) Authenticates() bool {
	return c.Auth || c.OIDC.Issuer != "" || slices.ContainsFunc(c.listeners(), func(l [2]string) bool { return c.exposed(l[1]) })
}
