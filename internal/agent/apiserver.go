package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// apiServer reaches Kubernetes. client-go's own discovery client would link every built-in type.
type apiServer struct {
	load    func() (*rest.Config, error)
	clients atomic.Pointer[clients]
}

// clients are made from one reading of the configuration.
type clients struct {
	// shared keeps one connection. The other two dial for each request, and so may reach another server.
	shared, fresh, anonymous endpoint
	dynamic                  dynamic.Interface
}

type endpoint struct {
	base   *url.URL
	http   *http.Client
	redial bool
}

func newAPIServer(load func() (*rest.Config, error)) (*apiServer, error) {
	a := &apiServer{load: load}
	return a, a.reload()
}

// reload reads the configuration again. If that fails, the last good one stays in use.
func (a *apiServer) reload() error {
	cfg, err := a.load()
	if err != nil {
		return err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.Burst, cfg.WarningHandler = 20, 40, rest.NoWarnings{}
	var c clients
	if c.shared, err = newEndpoint(cfg, false); err != nil {
		return err
	}
	if c.fresh, err = newEndpoint(cfg, true); err != nil {
		return err
	}
	anonymous := rest.AnonymousClientConfig(cfg)
	anonymous.Host, anonymous.WrapTransport = c.shared.base.String(), cfg.WrapTransport
	if c.anonymous, err = newEndpoint(anonymous, true); err != nil {
		return err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(cfg, c.shared.http); err != nil {
		return err
	}
	a.clients.Store(&c)
	return nil
}

func newEndpoint(cfg *rest.Config, redial bool) (endpoint, error) {
	base, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return endpoint{}, err
	}
	if redial { // client-go shares connections among equal TLS settings
		cfg = rest.CopyConfig(cfg)
		cfg.NextProtos = []string{"http/1.1"}
	}
	transport, err := rest.TransportFor(cfg)
	// A proxy's login page must not pass for a healthy answer, nor be sent the agent's token.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return endpoint{base, &http.Client{Transport: transport, CheckRedirect: stay}, redial}, err
}

// response is what came of a request.
type response struct {
	code int
	body []byte
	err  error
}

func (r response) ok() bool { return r.err == nil && r.code == http.StatusOK }

// refused reports whether the request failed for the agent's credentials, which says nothing of the cluster.
func (r response) refused() bool {
	return r.code == http.StatusUnauthorized || r.code == http.StatusForbidden || badCredentials(r.err)
}

// badCredentials goes by words, for neither client-go nor crypto/tls has a type for these errors.
func badCredentials(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "getting credentials") || strings.Contains(err.Error(), "remote error: tls") && strings.Contains(err.Error(), "certificate"))
}

func (e endpoint) get(ctx context.Context, path string) response {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base.JoinPath(path).String(), nil)
	if err != nil {
		return response{err: err}
	}
	request.Close = e.redial
	answer, err := e.http.Do(request)
	if err != nil {
		return response{err: err}
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, 4<<20))
	return response{answer.StatusCode, body, err}
}

func (e endpoint) health(ctx context.Context) response {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if r := e.get(ctx, "/readyz"); r.code != http.StatusNotFound {
		return r
	}
	return e.get(ctx, "/healthz")
}

// ready tells whether to believe a refusal: an API server that is starting forbids, or does not
// know, what it will soon serve. It asks the server that the watches use.
func (a *apiServer) ready(ctx context.Context) bool {
	c := a.clients.Load()
	r := c.shared.health(ctx)
	return r.ok() || r.refused() && c.anonymous.health(ctx).ok()
}

// getJSON leaves into as it is if the path does not exist.
func (a *apiServer) getJSON(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch r := a.clients.Load().shared.get(ctx, path); {
	case r.err != nil || r.code == http.StatusNotFound:
		return r.err
	case !r.ok():
		return fmt.Errorf("get %s: %w", path, apierrors.NewGenericServerResponse(r.code, http.MethodGet, schema.GroupResource{}, "", "", 0, false))
	default:
		return json.Unmarshal(r.body, into)
	}
}
