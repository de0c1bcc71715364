package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// run is the start of one shard's history.
type run struct {
	shard   string
	changes []sqlstore.Change
}

// History returns a page of events, in order of time.
func (s *Server) History(ctx context.Context, q Query) (List, error) {
	list := List{Items: []json.RawMessage{}}
	mark, err := q.resume()
	if err == nil {
		list.Meta, err = s.statusOver(ctx, q)
	}
	if err != nil {
		return list, err
	}
	var runs []run
	err = s.read(ctx, q, func(shard string, v *sqlstore.View) {
		if list.covers(shard, v.SeqAt(q.To)); q.Cluster == "" || v.Knows(q.Cluster) {
			runs = append(runs, run{shard, firstChanges(v, q, query.Later(q.From, list.trimmed), mark.Places[shard])})
		}
	})
	if err == nil && len(runs) == 0 {
		err = notFound(q)
	}
	for next := earliest(runs, q.NewestFirst); next != nil; next = earliest(runs, q.NewestFirst) {
		if list.full(q.Limit) {
			list.Continue = mark.token()
			break
		}
		list.add(next.shard, next.changes[0].Event)
		mark.Places[next.shard], next.changes = next.changes[0].N, next.changes[1:]
	}
	return list, err
}

// firstChanges returns one more than a page can hold, if there are that many.
func firstChanges(v *sqlstore.View, q Query, since time.Time, after int64) (changes []sqlstore.Change) {
	bytes := 0
	for change := range v.History(sqlstore.HistoryQuery{Since: since, Until: q.To, Selection: q.Selection, NewestFirst: q.NewestFirst, After: after}) {
		if changes = append(changes, change); len(changes) > q.Limit || bytes > maxPageBytes {
			break
		}
		bytes += len(change.Event)
	}
	return changes
}

// earliest returns the run whose change comes next, or nil.
func earliest(runs []run, newestFirst bool) (next *run) {
	for i, r := range runs {
		if len(r.changes) > 0 && (next == nil || r.changes[0].Time.Before(next.changes[0].Time) != newestFirst) {
			next = &runs[i]
		}
	}
	return next
}

// statusOver is Status, but refuses a stretch of time that reaches into trimmed history. One that
// begins before a shard did lacks nothing.
func (s *Server) statusOver(ctx context.Context, q Query) (Meta, error) {
	if !q.To.IsZero() && q.To.Before(q.From) {
		return Meta{}, failf(http.StatusBadRequest, "the end, %s, is before the start, %s", q.To.Format(time.RFC3339Nano), q.From.Format(time.RFC3339Nano))
	}
	meta, err := s.Status(ctx, q)
	if err == nil {
		err = refuseBefore(q.From, meta.trimmed)
	}
	if err == nil {
		err = refuseBefore(q.To, meta.trimmed)
	}
	return meta, err
}

// window returns the part of a query's window of which every shard's data is complete.
func (m Meta) window(q Query) availability.Span {
	span := availability.Span{From: q.From, To: m.Time}
	if q.From.IsZero() {
		span.From = m.Oldest
	}
	if !q.To.IsZero() {
		span.To = query.Earlier(q.To, m.Time)
	}
	span.To = query.Later(span.From, span.To)
	return span
}

// Timeline is one cluster's time in a window, divided as in a report.
type Timeline struct {
	Meta
	availability.Span
	Items  []availability.Segment `json:"items"`
	Totals availability.Totals    `json:"totals"`
}

// Timeline returns that of q.Cluster.
func (s *Server) Timeline(ctx context.Context, q Query) (Timeline, error) {
	meta, err := s.statusOver(ctx, q)
	if err != nil {
		return Timeline{}, err
	}
	line, known := Timeline{Meta: meta, Span: meta.window(q), Items: []availability.Segment{}}, false
	err = s.read(ctx, q, func(_ string, v *sqlstore.View) {
		known = known || v.Knows(q.Cluster)
		for facts := range v.Facts(q.Cluster, line.Span, availability.Terms{}) {
			line.Items = append(line.Items, facts.Timeline(line.Span)...)
		}
	})
	if err == nil && !known {
		err = notFound(q)
	}
	slices.SortStableFunc(line.Items, func(a, b availability.Segment) int { return a.From.Compare(b.From) }) // it may have changed shard
	line.Totals.Add(line.Items)
	return line, err
}
