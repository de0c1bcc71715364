package web

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strconv"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
)

const pageSize = 25

type fleetPage struct {
	frame
	// Known is false if the fleet could not be read, which is not the same as an empty one.
	Known       bool
	Tally       tally
	Map         fleetMap
	List        list
	Transitions []transition
}

func (s *server) serveFleet(w http.ResponseWriter, r *http.Request) {
	// Group events come at most once a second for a group, however many clusters change.
	ctx, page := r.Context(), fleetPage{frame: s.open(r, "/v1/events?type=group")}
	sites := s.present()
	if page.Query.Past() {
		past, meta, err := s.past(ctx, page.Query.At)
		if page.lacks("the past", err); err != nil {
			s.render(w, http.StatusOK, fleetTemplate, page)
			return
		}
		page.checkHistory(meta)
		sites = past
	}
	page.survey(sites)
	if page.Query.Past() {
		page.lacks("the reasons", s.recallReasons(ctx, &page))
	}
	var err error
	page.Disrupted, err = s.disruptions(ctx, page.Query.At)
	page.lacks("disrupted groups", err)
	page.Transitions, err = s.transitions(ctx, page.Query, "")
	page.lacks("transitions", err)
	s.render(w, http.StatusOK, fleetTemplate, page)
}

func (p *fleetPage) survey(all iter.Seq[site]) {
	picked := func(yield func(site) bool) {
		for s := range all {
			if p.Query.picks(s.Name, &s.Labels) && !yield(s) {
				return
			}
		}
	}
	by := p.Query.Get("by")
	if by == "" {
		by = defaultKey(all)
	}
	p.Map, p.Tally = newMap(picked, by)
	p.List, p.Known = newList(picked, p.Tally, p.Query), true
}

// list is a page of clusters, the worst first.
type list struct {
	Rows []row
	// First and Last count from 1.
	First, Last, Total int
	// Only names the one state that is listed, if there is one.
	Only           string
	Previous, Next string
}

type row struct {
	site
	Why events.Condition
}

// newList needs no sort: the tally says where each state begins, and within one the order is that of sites.
func newList(sites iter.Seq[site], counts tally, q query) (l list) {
	if only := slices.IndexFunc(counts.Counts(), func(c count) bool { return c.State.Key() == q.Get("state") }); only >= 0 {
		var one tally
		one[only] = counts[only]
		counts, l.Only = one, state(only).String()
	}
	var place tally
	for s, n := range counts {
		place[s], l.Total = l.Total, l.Total+n
	}
	skip := l.turnTo(q)
	l.Rows = make([]row, l.Last-skip)
	missing := len(l.Rows)
	for s := range sites {
		if missing == 0 {
			break
		}
		if i := place[s.State] - skip; counts[s.State] > 0 && i >= 0 && i < len(l.Rows) {
			l.Rows[i] = row{s, verdictOf(s.Conditions).Why}
			missing--
		}
		place[s.State]++
	}
	return l
}

// turnTo goes to the nearest page that exists, and returns the number of rows before it.
func (l *list) turnTo(q query) (skip int) {
	pages := (l.Total + pageSize - 1) / pageSize
	page := max(1, min(q.Page, pages))
	skip = (page - 1) * pageSize
	l.First, l.Last = skip+1, min(skip+pageSize, l.Total)
	if page > 1 {
		l.Previous = q.With("page", strconv.Itoa(page-1))
	}
	if page < pages {
		l.Next = q.With("page", strconv.Itoa(page+1))
	}
	return skip
}

// recallReasons reads the conditions of the few clusters of the past that are listed.
func (s *server) recallReasons(ctx context.Context, p *fleetPage) error {
	return s.read(ctx, func(shard string, v *sqlstore.View) {
		for i, r := range p.List.Rows {
			if r.Shard != shard {
				continue
			}
			for health := range latest[*events.HealthEvent](v, events.TypeHealth, r.Name, p.Query.At) {
				p.List.Rows[i].Why = verdictOf(health.Conditions).Why
			}
		}
	})
}
