// Package api serves the read-only HTTP API under /v1. schemas/openapi.yaml describes it.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/processors"
	"github.com/fleetstream/fleetstream/schemas"
)

// answerTimeout bounds the making of an answer.
const answerTimeout = 5 * time.Minute

// Config sets up a Server.
type Config struct {
	DB     *sqlstore.DB
	Shards []Shard
	Log    zerolog.Logger
}

// Shard is what the API needs of one shard.
type Shard struct {
	streams.Shard
	// LogTime returns the log time up to which every event is stored, and how long ago that is.
	// It first gives the fold a moment to reach the end of the log. The time is zero while the hub starts.
	LogTime func(context.Context) (time.Time, time.Duration)
	// Fleet returns the present from memory. Stale returns why that is behind, or nil, and
	// HistoryStale does the same for the database.
	Fleet               func() *query.Fleet
	Stale, HistoryStale func() error
	// Inspect calls its argument with the hub's fold.
	Inspect func(func(*processors.Fold)) error
	// Archive is nil if the hub keeps none.
	Archive archive.Reader
}

// Server is the API's http.Handler. Its other methods give the same answers to Go callers.
type Server struct {
	cfg    Config
	mux    *http.ServeMux
	relays map[string]*relay
	// subscribers has a place for each open event stream.
	subscribers chan struct{}
	// refolding has one place, for the explanation of the past that is being made.
	refolding chan struct{}
	past      lastPast
	outgoing  outgoing
}

// StatePaths holds the path of each type of state.
var StatePaths = map[events.EventType]string{
	events.TypeHealth: "/v1/clusters", events.TypeObject: "/v1/objects", events.TypeEndpoints: "/v1/endpoints",
	events.TypeCapacity: "/v1/capacity", events.TypeSpec: "/v1/specs", events.TypeGroup: "/v1/groups",
}

// New returns a server. It holds no resources between requests.
func New(cfg Config) *Server {
	s := &Server{cfg: cfg, mux: http.NewServeMux(), relays: map[string]*relay{}, subscribers: make(chan struct{}, maxSubscribers), refolding: make(chan struct{}, 1)}
	for _, shard := range cfg.Shards {
		s.relays[shard.Name] = &relay{shard: shard.Shard}
	}
	for kind, path := range StatePaths {
		route(s, path, stateParameters(kind), func(ctx context.Context, q Query) (List, error) { return s.State(ctx, kind, q) })
	}
	for kind, path := range settingsPaths {
		route(s, path, "at", func(ctx context.Context, q Query) (Settings, error) { return s.Settings(ctx, kind, q) })
	}
	route(s, "/v1/status", "", s.Status)
	route(s, "/v1/clusters/{cluster}", "at", s.Cluster)
	route(s, "/v1/clusters/{cluster}/explain", "at", s.Explain)
	route(s, "/v1/clusters/{cluster}/timeline", "from to", s.Timeline)
	route(s, "/v1/clusters/{cluster}/history", "since until type order limit continue", s.History)
	route(s, "/v1/history", "cluster labelSelector since until type order limit continue", s.History)
	route(s, "/v1/causes", "labelSelector at since cause", s.Causes)
	route(s, "/v1/revisions", "labelSelector kind namespace name at", s.Revisions)
	route(s, "/v1/report", "cluster labelSelector from to by condition silence hours timezone target daily", s.Report)
	s.mux.HandleFunc("/v1/events", s.serveEvents)
	s.mux.HandleFunc("/v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/yaml")
		fmt.Fprint(w, schemas.OpenAPI)
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, r, failf(http.StatusNotFound, "no such path; /v1/openapi.yaml lists them"))
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		s.refuse(w, r, failf(http.StatusMethodNotAllowed, "the API is read-only: publish entries over NATS"))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// route serves a path that takes the shard parameter, and the others that are listed.
func route[Answer any](s *Server, path, parameters string, answer func(context.Context, Query) (Answer, error)) {
	s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		var result Answer
		q, err := parseQuery(r, parameters)
		if err == nil {
			result, err = answer(ctx, q)
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		writeJSON(s, w, http.StatusOK, result)
	})
}

// Error is the body of every answer but 200.
type Error struct {
	Status  int    `json:"status"`
	Message string `json:"error"`
	// Oldest is the first time that can be asked for, if an earlier one was.
	Oldest time.Time `json:"oldest,omitzero"`
}

func (e *Error) Error() string { return e.Message }

func failf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		s.cfg.Log.Debug().Err(err).Str("path", r.URL.Path).Msg("request failed")
		refusal = failf(http.StatusServiceUnavailable, "the hub cannot answer now: %v", err)
	}
	writeJSON(s, w, refusal.Status, refusal)
}

func notFound(q Query) error {
	if len(q.Shards) == 0 {
		return failf(http.StatusNotFound, "cluster %q not found", q.Cluster)
	}
	return failf(http.StatusNotFound, "cluster %q not found in shard %s", q.Cluster, strings.Join(q.Shards, " or "))
}
