package web

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/session"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
)

// frame is what every page has around its content.
type frame struct {
	Query   view
	Visitor session.Visitor
	// Time is the instant that the page shows, or zero if it shows no health.
	Time time.Time
	// Events is the stream whose events tell the script to fetch the page again. The past has none.
	Events string
	// Problems are the parts of the page that could not be had.
	Problems []string
	// Stale has a reason for each shard that is behind, and Gaps those that heard nothing at Time.
	Stale []string
	Gaps  []api.Gap
	// Disrupted has the largest such groups.
	Disrupted   top[*disruption]
	Transitions feed
	Sharded     bool

	// windows holds the maintenance windows of the shards in which a shown cluster has one.
	windows map[string][]*events.Maintenance
	// failure is the last error that Problems tells of.
	failure string
}

type pageHandler func(http.ResponseWriter, *http.Request, frame)

// framed reads a request. It first sends a time such as "30m" to its fixed address, so that a shared link does not drift.
func (s *server) framed(serve pageHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f := frame{Visitor: session.VisitorOf(r), Time: time.Now().UTC(), Sharded: len(s.api.Shards()) > 1}
		if f.Query = parseView(r.URL, f.Time); f.Query.Past() {
			f.Time = f.Query.At
		}
		if given := r.URL.Query(); f.Query.Past() && given.Get("at") != f.Query.Get("at") {
			given.Set("at", f.Query.Get("at"))
			http.Redirect(w, r, f.Query.path+"?"+given.Encode(), http.StatusSeeOther)
			return
		}
		serve(w, r, f)
	}
}

// follow makes a page of the present live, and notes the shards that are behind.
func (s *server) follow(f *frame, events string) {
	if f.Query.Past() {
		return
	}
	f.Events = events
	for _, shard := range s.api.Shards() {
		if err := shard.Stale(); err != nil {
			f.Stale = append(f.Stale, "Shard "+shard.Name+": "+err.Error()+".")
		} else if err := shard.HistoryStale(); err != nil {
			f.Problems = append(f.Problems, "Transitions and details of shard "+shard.Name+" are out of date: "+err.Error()+".")
		}
	}
}

// Doubtful reports whether the states on the page are only the last that the hub knew.
func (f *frame) Doubtful() bool { return len(f.Stale)+len(f.Gaps) > 0 }

// Stamp writes a time in full.
func (f *frame) Stamp(t time.Time) string { return f.Query.Stamp(t) }

// Clock leaves out the date if it is that of the page.
func (f *frame) Clock(t time.Time) string {
	if t = t.In(f.Query.Zone); t.Format(time.DateOnly) != f.Time.In(f.Query.Zone).Format(time.DateOnly) {
		return t.Format(dateAndMinute)
	}
	return t.Format(time.TimeOnly)
}

// AsOf words the age of a part that is older than the rest of the page, or returns "".
func (f *frame) AsOf(t time.Time) string {
	if t.IsZero() || f.Time.Sub(t) < 5*time.Second {
		return ""
	}
	return "as of " + f.Clock(t)
}

// lacks tells the reader what is missing from the page, unless err is nil. One failure gets one banner.
func (f *frame) lacks(what string, err error) {
	switch refusal, ok := errors.AsType[*api.Error](err); {
	case err == nil:
	case ok && !refusal.Oldest.IsZero():
		f.Problems, f.failure = append(f.Problems, "The hub's history begins at "+f.Stamp(ceilSecond(refusal.Oldest))+". Choose a later time."), ""
	case err.Error() == f.failure:
		last := &f.Problems[len(f.Problems)-1]
		*last = strings.Replace(*last, ": ", ", or "+what+": ", 1)
	default:
		f.Problems, f.failure = append(f.Problems, "Cannot show "+what+": "+err.Error()+"."), err.Error()
	}
}

// briefly bounds a part that a page of the present can do without, since that is soon fetched again.
func (f *frame) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	if f.Events == "" {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, query.Earlier(time.Now().Add(extraTimeout), f.Time.Add(allExtras)))
}

// fleets returns those at the page's time, or else says why there are none.
func (s *server) fleets(ctx context.Context, f *frame, cluster string) []*query.Fleet {
	fleets, err := s.api.Fleets(ctx, cluster, f.Query.At)
	if f.lacks("the past", err); err != nil {
		return nil
	}
	if fleets.Stale && fleets.Time.Before(f.Time) {
		f.Stale = append(f.Stale, "History is complete only up to "+f.Stamp(fleets.Time)+".")
	}
	s.noteGaps(ctx, f)
	return fleets.Of
}

func (s *server) noteGaps(ctx context.Context, f *frame) {
	if f.Query.Past() {
		var err error
		f.Gaps, err = s.api.Gaps(ctx, api.Query{From: f.Time, To: f.Time})
		f.lacks("whether the hub was listening", err)
	}
}
