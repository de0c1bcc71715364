package web

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strconv"

	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
)

const pageSize = 25

type fleetPage struct {
	frame
	// Known is false if the fleet could not be read, which is not the same as an empty one.
	Known bool
	Tally tally
	Map   fleetMap
	List  list
}

func (s *server) serveFleet(w http.ResponseWriter, r *http.Request) {
	// Group events come at most once a second for a group, however many clusters change.
	ctx, page := r.Context(), fleetPage{frame: s.open(r, "/v1/events?type=group")}
	if fleets := s.fleets(ctx, &page.frame, ""); fleets != nil {
		page.survey(fleets)
		ctx, cancel := context.WithTimeout(ctx, extraTimeout)
		defer cancel()
		err := s.api.Complete(ctx, page.List.Rows, page.Query.At)
		if page.Query.Past() { // the present stands without it
			page.lacks("the reasons", err)
		}
		page.Transitions, err = s.api.Transitions(ctx, api.Query{Selection: page.Query.Selection, At: page.Query.At, Limit: maxTransitions})
		page.lacks("transitions", err)
	}
	s.render(w, http.StatusOK, fleetTemplate, page)
}

func (p *fleetPage) survey(fleets []*query.Fleet) {
	picked := p.Query.Clusters(fleets)
	by := p.Query.Get("by")
	if by == "" {
		by = defaultKey(query.Selection{}.Clusters(fleets))
	}
	p.Map, p.Tally = newMap(picked, by)
	p.List, p.Known = newList(picked, p.Tally, p.Query), true
}

// list is a page of clusters, the worst first.
type list struct {
	Rows []*query.Cluster
	// First and Last count from 1.
	First, Last, Total int
	// Only names the one state that is listed, if there is one.
	Only           string
	Previous, Next string
}

// newList needs no sort: the tally says where each state begins, and within one the order is that of sites.
func newList(sites iter.Seq[*query.Cluster], counts tally, q view) (l list) {
	if only := slices.IndexFunc(counts.Counts(), func(c count) bool { return c.Phase.Key() == q.Get("state") }); only >= 0 {
		var one tally
		one[only] = counts[only]
		counts, l.Only = one, query.Phase(only).String()
	}
	var place tally
	for s, n := range counts {
		place[s], l.Total = l.Total, l.Total+n
	}
	skip := l.turnTo(q)
	l.Rows = make([]*query.Cluster, l.Last-skip)
	missing := len(l.Rows)
	for s := range sites {
		if missing == 0 {
			break
		}
		if i := place[s.Phase] - skip; counts[s.Phase] > 0 && i >= 0 && i < len(l.Rows) {
			l.Rows[i] = s
			missing--
		}
		place[s.Phase]++
	}
	return l
}

// turnTo goes to the nearest page that exists, and returns the number of rows before it.
func (l *list) turnTo(q view) (skip int) {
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
