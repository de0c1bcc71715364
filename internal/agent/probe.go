package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
)

const (
	// probeTimeout outlasts the 4 s that an API server can take to say that etcd has stalled.
	probeTimeout   = 7 * time.Second
	versionTimeout = 2 * time.Second
)

type prober struct {
	api      *apiServer
	interval time.Duration
	log      zerolog.Logger

	version string // the last one seen
	ready   atomic.Bool
	probed  atomic.Pointer[time.Time]
}

func newProber(api *apiServer, interval time.Duration, log zerolog.Logger) *prober {
	p := &prober{api: api, interval: interval, log: log}
	p.probed.Store(new(time.Now()))
	return p
}

func (p *prober) run(ctx context.Context, box *outbox.Outbox) error {
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	var last events.Probe
	for {
		result := p.probe(ctx)
		if ctx.Err() != nil {
			return nil // the agent's own end says nothing about the cluster
		}
		if result != last {
			p.log.Info().Str("ready", string(result.Status)).Str("why", result.Message).Msg("probed the API server")
		}
		if _, err := box.Add(&result); err != nil {
			return err
		}
		last = result
		p.ready.Store(result.Status == events.True)
		p.probed.Store(new(time.Now()))
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// alive reports whether probes still reach the outbox, whatever they say.
func (p *prober) alive() bool { return time.Since(*p.probed.Load()) < 3*p.interval+time.Minute }

// probe gives equal results for equal states: no message holds an address, a port or a duration.
func (p *prober) probe(ctx context.Context) events.Probe {
	code, body, err := p.health(ctx)
	if err != nil {
		message := "the API server cannot be reached: " + describeFailure(err)
		return events.Probe{Status: events.False, Reason: events.ReasonNotReachable, Message: message, Version: p.version}
	}
	if code == http.StatusOK || p.version == "" {
		p.readVersion(ctx)
	}
	if code == http.StatusOK {
		return events.Probe{Status: events.True, Version: p.version}
	}
	return events.Probe{Status: events.False, Reason: events.ReasonNotReady, Message: describeAnswer(code, body), Version: p.version}
}

func (p *prober) health(ctx context.Context) (code int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if code, body, err = p.api.get(ctx, "/readyz"); code == http.StatusNotFound {
		return p.api.get(ctx, "/healthz")
	}
	return code, body, err
}

func (p *prober) readVersion(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var info struct{ GitVersion string }
	if p.api.getJSON(ctx, "/version", &info) != nil || info.GitVersion == "" {
		return
	}
	if events.Validate(&events.Probe{Status: events.True, Version: info.GitVersion}) == nil {
		p.version = info.GitVersion
	}
}

var failedCheck = regexp.MustCompile(`(?m)^\[-\]([!-~]{1,100}) failed`)

func describeAnswer(code int, body []byte) string {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return "the API server refused the agent's credentials: " + status
	}
	var checks []string
	for _, match := range failedCheck.FindAllSubmatch(body, 64) {
		checks = append(checks, string(match[1]))
	}
	if len(checks) == 0 {
		return "the API server answered " + status
	}
	slices.Sort(checks)
	return "failed checks: " + strings.Join(slices.Compact(checks), ", ")
}

// describeFailure names the class of a network error, in words that are the same each time.
func describeFailure(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted, or has expired"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "no answer in time"
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "no route to it"
	case strings.Contains(err.Error(), "getting credentials"): // client-go does not wrap a plugin's error
		return "the agent's credentials could not be obtained"
	case strings.Contains(err.Error(), "remote error: tls"):
		return "it refused the agent's credentials in the TLS handshake"
	default:
		return "the connection failed"
	}
}
