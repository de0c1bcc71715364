package alerts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/transport"
)

const apiPath = "/api/v2/alerts"

// errRefused means that an Alertmanager gave an answer, and would give the same again.
var errRefused = errors.New("refused")

// Credentials name the files with which to reach an Alertmanager. Each may be empty.
type Credentials struct {
	// Token holds a bearer token, Cert and Key a client certificate, and CA the certificates that sign the server's.
	Token, Cert, Key, CA string
}

// Transport returns one that presents the credentials, and reads them again when they are replaced.
func (c Credentials) Transport() (http.RoundTripper, error) {
	return transport.New(&transport.Config{
		BearerTokenFile: c.Token, TLS: transport.TLSConfig{CertFile: c.Cert, KeyFile: c.Key, CAFile: c.CA, ReloadTLSFiles: c.Cert != ""},
	})
}

// ParseURL reads the address of an Alertmanager, or of the hub's own pages. Its error does not
// repeat the text, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(text), "/"), apiPath))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must be a URL of the form http[s]://HOST[:PORT][/PATH]")
	}
	return u, nil
}

// alertmanager is one, by its base URL.
type alertmanager struct {
	*url.URL
	client *http.Client
	// behind is at least how far its clock is behind this hub's, going by its last answer.
	behind time.Duration
}

// newAlertmanager follows no redirect: that would turn a POST into a GET, which succeeds and stores nothing.
func newAlertmanager(base *url.URL, via http.RoundTripper) *alertmanager {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &alertmanager{URL: base, client: &http.Client{Transport: via, Timeout: 30 * time.Second, CheckRedirect: stay}}
}

// list returns the alerts of a shard that are firing, be they silenced or inhibited.
func (am *alertmanager) list(ctx context.Context, shard string) (list []alert, err error) {
	query := url.Values{"filter": {fmt.Sprintf("shard=%q", shard)}}
	body, err := am.call(ctx, http.MethodGet, "?"+query.Encode(), nil)
	if err == nil && json.Unmarshal(body, &list) != nil {
		return nil, fmt.Errorf("%w: the answer is not a list of alerts", errRefused)
	}
	return list, err
}

func (am *alertmanager) post(ctx context.Context, list []alert) error {
	body, err := json.Marshal(list)
	if err == nil {
		_, err = am.call(ctx, http.MethodPost, "", body)
	}
	return err
}

func (am *alertmanager) call(ctx context.Context, method, query string, body []byte) ([]byte, error) {
	const longestAnswer = 256 << 20
	req, err := http.NewRequestWithContext(ctx, method, am.String()+apiPath+query, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := am.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		am.behind = time.Since(date)
	}
	answer, err := io.ReadAll(io.LimitReader(resp.Body, longestAnswer))
	switch code := resp.StatusCode; {
	case code < http.StatusMultipleChoices:
		return answer, err
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError && code != http.StatusNotImplemented:
		return nil, fmt.Errorf("%s %s: %s: %.200q", method, apiPath, resp.Status, answer)
	default:
		return nil, fmt.Errorf("%s %s: %w: %s: %.200q", method, apiPath, errRefused, resp.Status, answer)
	}
}
