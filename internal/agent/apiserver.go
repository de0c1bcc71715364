package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// apiServer reaches Kubernetes. client-go's own discovery client would link every built-in type.
type apiServer struct {
	base    *url.URL
	http    *http.Client
	dynamic dynamic.Interface
}

func newAPIServer(cfg *rest.Config) (*apiServer, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.Burst, cfg.WarningHandler = 20, 40, rest.NoWarnings{}
	base, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, err
	}
	// A proxy's login page must not pass for a healthy answer, nor be sent the agent's token.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	api := &apiServer{base: base, http: &http.Client{Transport: transport, CheckRedirect: stay}}
	api.dynamic, err = dynamic.NewForConfigAndClient(cfg, api.http)
	return api, err
}

func (a *apiServer) get(ctx context.Context, path string) (code int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base.JoinPath(path).String(), nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := a.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 4<<20))
	return response.StatusCode, body, err
}

// getJSON leaves into as it is if the path does not exist.
func (a *apiServer) getJSON(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	code, body, err := a.get(ctx, path)
	switch {
	case err != nil || code == http.StatusNotFound:
		return err
	case code != http.StatusOK:
		return fmt.Errorf("get %s: %d %s", path, code, http.StatusText(code))
	}
	return json.Unmarshal(body, into)
}
