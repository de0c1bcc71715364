package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
	"github.com/fleetstream/fleetstream/internal/when"
)

// A page ends at its limit of items, or once it has passed maxPageBytes.
const (
	defaultLimit = 500
	maxLimit     = 10_000
	maxPageBytes = 8 << 20
)

// Query holds the parameters of a request. Each path takes some of them, and all may be unset.
type Query struct {
	Shards []string
	query.Selection
	At time.Time
	// From and To bound a window, or history, where they are spelled since and until.
	From, To    time.Time
	NewestFirst bool
	By          string
	// Terms say what a report counts.
	Terms availability.Terms
	// Cause names one cause.
	Cause    string
	Limit    int
	Continue string
}

func stateParameters(kind events.EventType) string {
	const paged = " at limit continue"
	switch kind {
	case events.TypeGroup:
		return "name" + paged
	case events.TypeObject:
		return "cluster labelSelector kind namespace name" + paged
	case events.TypeEndpoints:
		return "cluster labelSelector namespace name" + paged
	}
	return "cluster labelSelector" + paged
}

// parseQuery refuses a parameter that is not listed: a misspelt filter must not match everything.
func parseQuery(r *http.Request, parameters string) (Query, error) {
	var q Query
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, failf(http.StatusBadRequest, "cannot read the query: %v", err)
	}
	allowed, now := strings.Fields("shard "+parameters), time.Now()
	if cluster := r.PathValue("cluster"); cluster != "" {
		if err := q.set("cluster", cluster, now); err != nil {
			return q, failf(http.StatusBadRequest, "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch text := strings.Join(values[name], ","); {
		case !slices.Contains(allowed, name):
			return q, failf(http.StatusBadRequest, "%.64q is no parameter of this path; there are %s", name, strings.Join(allowed, ", "))
		case len(values[name]) > 1 && name != "shard" && name != "type":
			err = errors.New("given more than once")
		case len(text) > 4096:
			err = errors.New("longer than 4096 bytes")
		case text != "":
			err = q.set(name, text, now)
		}
		if err != nil {
			return q, failf(http.StatusBadRequest, "%s: %v", name, err)
		}
	}
	return q, nil
}

func (q *Query) set(name, text string, now time.Time) (err error) {
	switch name {
	case "shard":
		q.Shards = strings.Split(text, ",")
	case "cluster":
		q.Cluster, err = text, events.ValidateClusterName(text)
	case "labelSelector":
		q.Selector, err = labels.Parse(text)
	case "kind":
		q.Kind = text
	case "namespace":
		q.Namespace = text
	case "name":
		q.Name = text
	case "cause":
		q.Cause = text
	case "by":
		q.By = text
	case "continue":
		q.Continue = text
	case "at":
		q.At, err = parseTime(text, now)
	case "from", "since":
		q.From, err = parseTime(text, now)
	case "to", "until":
		q.To, err = parseTime(text, now)
	case "type":
		q.Types, err = ParseTypes(text)
	case "order":
		if q.NewestFirst = text == "desc"; text != "asc" && text != "desc" {
			err = errors.New("must be asc or desc")
		}
	case "limit":
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 1 || q.Limit > maxLimit {
			err = fmt.Errorf("must be a number from 1 to %d", maxLimit)
		}
	default:
		err = q.SetTerm(name, text)
	}
	return err
}

func parseTime(text string, now time.Time) (time.Time, error) {
	t, err := when.Time(text, now)
	if err == nil && t.IsZero() {
		t = t.Add(time.Millisecond) // the zero time means unset
	}
	return t.Truncate(time.Millisecond), err
}

// ParseTypes reads event types that are joined by commas.
func ParseTypes(text string) (types []events.EventType, err error) {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		kind := events.EventType(strings.TrimSpace(name))
		if !slices.Contains(events.EventTypes(), kind) {
			return nil, fmt.Errorf("%q is none of %v", name, events.EventTypes())
		}
		types = append(types, kind)
	}
	return slices.Compact(slices.Sorted(slices.Values(types))), nil
}

// shards returns those that a query names, or all, in order of name.
func (s *Server) shards(q Query) ([]Shard, error) {
	for _, name := range q.Shards {
		if s.relays[name] == nil {
			return nil, failf(http.StatusNotFound, "this hub does not serve shard %q, but %s", name, strings.Join(slices.Sorted(maps.Keys(s.relays)), ", "))
		}
	}
	named := slices.DeleteFunc(slices.Clone(s.cfg.Shards), func(shard Shard) bool {
		return len(q.Shards) > 0 && !slices.Contains(q.Shards, shard.Name)
	})
	slices.SortFunc(named, func(a, b Shard) int { return cmp.Compare(a.Name, b.Name) })
	return named, nil
}

// bookmark is the content of a continue token. It holds the query's times, since "2h" moves.
type bookmark struct {
	At, From, To time.Time `json:",omitzero"`
	// Shard and Key are the last item of state, and Places the last change of each shard's history.
	Shard  string            `json:",omitempty"`
	Key    sqlstore.Position `json:",omitzero"`
	Places map[string]int64  `json:",omitempty"`
}

// resume returns where a page begins, and sets the query's times to those of the first page.
func (q *Query) resume() (bookmark, error) {
	b := bookmark{At: q.At, From: q.From, To: q.To}
	if q.Continue != "" {
		data, err := base64.RawURLEncoding.DecodeString(q.Continue)
		if err != nil || json.Unmarshal(data, &b) != nil || strings.Contains(b.Key.Cluster+b.Key.Item, "\x00") {
			return b, failf(http.StatusBadRequest, "continue: not a token that this API gave")
		}
	}
	if b.Places == nil {
		b.Places = map[string]int64{}
	}
	q.At, q.From, q.To, q.Limit = b.At, b.From, b.To, cmp.Or(q.Limit, defaultLimit)
	return b, nil
}

func (b bookmark) token() string {
	data, _ := json.Marshal(b) // its times were read from text, so they can be written
	return base64.RawURLEncoding.EncodeToString(data)
}
