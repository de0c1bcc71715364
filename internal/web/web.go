// Package web serves the hub's pages. The server renders all of them; the one script only fetches
// a page again when there is news, so nothing is drawn in two places.
package web

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/internal/access/session"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
)

const (
	// policy allows no inline script or style, and nothing from another origin.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// pageTimeout bounds any page, and extraTimeout the parts of one that it can do without.
	pageTimeout    = time.Minute
	extraTimeout   = 4 * time.Second
	maxTransitions = 15
)

//go:embed templates static
var files embed.FS

var (
	fleetTemplate   = parse("fleet.html")
	clusterTemplate = parse("cluster.html")
	signInTemplate  = parse("signin.html")
	missingTemplate = parse("missing.html")
)

func parse(name string) *template.Template {
	return template.Must(template.New("layout.html").Funcs(formats).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name))
}

type server struct {
	api *api.Server
	log zerolog.Logger
}

// New returns the handler of every path that is a page, or is nothing. All that it shows comes from source.
func New(source *api.Server, log zerolog.Logger) http.Handler {
	s, mux := &server{source, log}, http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.serveFleet)
	mux.HandleFunc("GET /clusters/{cluster}", s.serveCluster)
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) {
		s.render(w, http.StatusOK, signInTemplate, signInPage{frame{Visitor: session.VisitorOf(r)}, r.URL.Query().Get("failed"), r.URL.Query().Get("next")})
	})
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.render(w, http.StatusNotFound, missingTemplate, frame{Visitor: session.VisitorOf(r)})
	})
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store") // the Back button must not show old health
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
	}))
}

// frame is what every page has around its content.
type frame struct {
	Query   view
	Visitor session.Visitor
	// Time is the instant that the page shows, or zero if it shows no health.
	Time time.Time
	// Events is the stream whose events tell the script to fetch the page again. The past has none.
	Events string
	// Problems are mistakes in the request, and parts of the page that could not be had.
	Problems []string
	// Stale has a reason for each shard that is behind.
	Stale       []string
	Disrupted   []query.Group
	Transitions []sqlstore.Transition
	Sharded     bool
}

// signInPage is the form alone. The hub checks the token, and that Next is one of its own paths.
type signInPage struct {
	frame
	// Failed is denied or provider for OpenID Connect, and anything else for a wrong token.
	Failed string
	Next   string
}

// open reads a request, and notes the shards that are behind.
func (s *server) open(r *http.Request, events string) frame {
	f := frame{Visitor: session.VisitorOf(r), Time: time.Now().UTC(), Sharded: len(s.api.Shards()) > 1}
	f.Query, f.Problems = parseView(r.URL, f.Time)
	if f.Query.Past() {
		f.Time = f.Query.At
		return f
	}
	f.Events = events
	for _, shard := range s.api.Shards() {
		if err := shard.Stale(); err != nil {
			f.Stale = append(f.Stale, "Shard "+shard.Name+": "+err.Error()+".")
		} else if err := shard.HistoryStale(); err != nil {
			f.Problems = append(f.Problems, "Transitions and details of shard "+shard.Name+" are out of date: "+err.Error()+".")
		}
	}
	return f
}

// lacks tells the reader what is missing from the page, unless err is nil.
func (f *frame) lacks(what string, err error) {
	if refusal, ok := errors.AsType[*api.Error](err); ok && !refusal.Oldest.IsZero() {
		f.Problems = append(f.Problems, "The hub's history begins at "+stamp(ceilSecond(refusal.Oldest))+". Choose a later time.")
	} else if err != nil {
		f.Problems = append(f.Problems, "Cannot show "+what+": "+err.Error()+".")
	}
}

// fleets returns those at the page's time and notes their disrupted groups, or else says why there are none.
func (s *server) fleets(ctx context.Context, f *frame, cluster string) []*query.Fleet {
	fleets, err := s.api.Fleets(ctx, cluster, f.Query.At)
	if f.lacks("the past", err); err != nil {
		return nil
	}
	if fleets.Stale && fleets.Time.Before(f.Time) {
		f.Stale = append(f.Stale, "History is complete only up to "+stamp(fleets.Time)+".")
	}
	for _, fleet := range fleets.Of {
		f.Disrupted = append(f.Disrupted, fleet.Disrupted()...)
	}
	slices.SortStableFunc(f.Disrupted, func(a, b query.Group) int { return b.Clusters - a.Clusters })
	return fleets.Of
}

func (s *server) render(w http.ResponseWriter, status int, t *template.Template, page any) {
	var body bytes.Buffer
	if err := t.Execute(&body, page); err != nil {
		s.log.Error().Err(err).Msg("cannot render a page")
		http.Error(w, "cannot render the page; the hub's log says why", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // it fails only if the browser has gone
}
