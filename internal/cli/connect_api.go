package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/internal/api"
)

// apiClient builds the client through which every command reaches the hub's HTTP API.
func (a *app) apiClient() (api.Client, error) {
	address := cmp.Or(a.api, defaultAPI)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return api.Client{}, misusef("--api must be a URL such as %s", defaultAPI)
	}
	transport, err := a.apiTransport()
	return api.Client{URL: address, HTTP: &http.Client{Transport: transport, Timeout: 10 * time.Minute}}, err
}

// apiShards returns the shards to ask the API for. None means all that its hub serves.
func (a *app) apiShards(all bool) []string {
	if all {
		return nil
	}
	return a.shards
}

func (a *app) warnLagging(meta api.Meta) {
	if len(meta.Unserved) > 0 {
		a.notef("warning: this leaves out shards that the hub at --api does not serve: %s", strings.Join(meta.Unserved, ", "))
	}
	for _, gap := range meta.Gaps {
		a.notef("warning: shard %s heard nothing from %s to %s; this is the last that it knew", gap.Shard, stamp(gap.From), stamp(gap.To))
	}
	for _, shard := range slices.Sorted(maps.Keys(meta.Shards)) {
		switch f := meta.Shards[shard]; {
		case f.Stale && f.Time.IsZero():
			a.notef("warning: the data of shard %s is stale: the hub has not caught up yet", shard)
		case f.Stale:
			a.notef("warning: the data of shard %s is stale: it ends at %s, %s ago", shard, stamp(f.Time), span(f.Lag))
		}
	}
}

// adviseAPI adds what to do about an API that cannot be reached.
func adviseAPI(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			return fmt.Errorf("ask %s: %w", redacted(failed.URL), failed.Err)
		}
		return fmt.Errorf("ask %s: %w; start a hub with 'fleetstream serve', or point --api at yours", redacted(failed.URL), failed.Err)
	}
	return err
}
