package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Client asks a hub's API. A refusal comes back as an *Error.
type Client struct {
	// URL is the hub's address, without /v1.
	URL  string
	HTTP *http.Client
}

// values spells a query. History has other names for the ends of a window.
func (q Query) values(from, to string) url.Values {
	values := url.Values{"shard": q.Shards}
	for name, text := range map[string]string{"cluster": q.Cluster, "by": q.By, "cause": q.Cause, "continue": q.Continue, "kind": q.Kind, "namespace": q.Namespace, "name": q.Name} {
		if text != "" {
			values.Set(name, text)
		}
	}
	for name, t := range map[string]time.Time{"at": q.At, from: q.From, to: q.To} {
		if !t.IsZero() {
			values.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	for _, kind := range q.Types {
		values.Add("type", string(kind))
	}
	if q.ByLabels() {
		values.Set("labelSelector", q.Selector.String())
	}
	if q.NewestFirst {
		values.Set("order", "desc")
	}
	if q.Limit > 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values
}

func get[Answer any](ctx context.Context, c Client, path string, values url.Values) (answer Answer, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.URL, "/")+path+"?"+values.Encode(), nil)
	if err != nil {
		return answer, err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := failf(response.StatusCode, "%s answered %s", request.URL.Host, response.Status)
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refusal) // a proxy may answer in HTML
		return answer, refusal
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer of %s: %w", request.URL.Host, err)
	}
	return answer, nil
}

// pages yields every page of a list. An error ends it.
func (c Client) pages(ctx context.Context, path string, q Query) iter.Seq2[List, error] {
	return func(yield func(List, error) bool) {
		if q.Limit == 0 {
			q.Limit = maxLimit
		}
		for {
			page, err := get[List](ctx, c, path, q.values("since", "until"))
			if q.Continue = page.Continue; !yield(page, err) || q.Continue == "" {
				return
			}
		}
	}
}

// State yields the pages of Server.State.
func (c Client) State(ctx context.Context, kind events.EventType, q Query) iter.Seq2[List, error] {
	q.Types = nil // the path says it
	return c.pages(ctx, StatePaths[kind], q)
}

// History yields the pages of Server.History.
func (c Client) History(ctx context.Context, q Query) iter.Seq2[List, error] {
	return c.pages(ctx, "/v1/history", q)
}

// Report returns the answer of Server.Report.
func (c Client) Report(ctx context.Context, q Query) (Report, error) {
	return get[Report](ctx, c, "/v1/report", spellTerms(q.values("from", "to"), q.Terms))
}

// Causes returns the answer of Server.Causes.
func (c Client) Causes(ctx context.Context, q Query) (Causes, error) {
	return get[Causes](ctx, c, "/v1/causes", q.values("since", "until"))
}

// Status returns the answer of Server.Status.
func (c Client) Status(ctx context.Context, q Query) (Meta, error) {
	return get[Meta](ctx, c, "/v1/status", url.Values{"shard": q.Shards})
}

// Explain returns the answer of Server.Explain.
func (c Client) Explain(ctx context.Context, q Query) (Explanation, error) {
	return get[Explanation](ctx, c, "/v1/clusters/"+url.PathEscape(q.Cluster)+"/explain", Query{Shards: q.Shards, At: q.At}.values("from", "to"))
}

// DecodeItem reads an item of a List.
func DecodeItem(item json.RawMessage) (shard string, e events.Event, err error) {
	// The server writes the shard first and the header next, so the type is found without parsing all twice.
	var head struct {
		Shard string           `json:"shard"`
		Type  events.EventType `json:"type"`
	}
	before, _, _ := strings.Cut(string(item), `,"cause":`)
	if err := json.Unmarshal([]byte(before+"}"), &head); err != nil {
		return "", nil, fmt.Errorf("read an item: %w", err)
	}
	e = head.Type.New()
	return head.Shard, e, json.Unmarshal(item, e)
}
