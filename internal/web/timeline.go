package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
	"github.com/fleetstream/fleetstream/internal/when"
)

// columns is the resolution of a timeline's bar, and so the most pieces that it has.
const columns = 400

var windows = []string{"1h", "6h", "24h", "7d", "30d"}

type phase struct {
	Key  availability.Phase
	Name string
}

// phases are in the order in which they win a column, so that a short outage shows in a long window.
var phases = []phase{
	{availability.Down, "Not ready"}, {availability.Unknown, "Silent or unknown"}, {availability.CutOff, "Cut off, but ready (backfill)"},
	{availability.HubGap, "Hub gap"}, {availability.Maintenance, "Maintenance"}, {availability.Up, "Ready"},
}

func rank(s *availability.Segment) int {
	return slices.IndexFunc(phases, func(p phase) bool { return p.Key == s.Phase })
}

type timeline struct {
	api.Timeline
	Window  string
	Windows []string
	// Clipped says that history begins inside the window.
	Clipped bool
}

// timeline returns that of the window which ends at the page's time, less what comes before all history.
func (s *server) timeline(ctx context.Context, p *clusterPage) (*timeline, error) {
	t := &timeline{Window: cmp.Or(p.Query.Get("window"), "24h"), Windows: windows}
	length, err := when.Duration(t.Window)
	if err != nil {
		return nil, err
	}
	oldest, err := s.api.Oldest(ctx, p.Cluster.Shard)
	if err != nil {
		return nil, err
	}
	t.Clipped = oldest.After(p.Time.Add(-length))
	q := p.about()
	q.To, q.From = p.Time, query.Earlier(p.Time, query.Later(p.Time.Add(-length), oldest))
	if t.Timeline, err = s.api.Timeline(ctx, q); err != nil {
		return nil, err
	}
	return t, nil
}

// piece is a stretch of the bar. X and Width are percentages.
type piece struct {
	*availability.Segment
	Name     string
	X, Width float64
}

// Pieces draws the bar.
func (t *timeline) Pieces() (pieces []piece) {
	var winners [columns]*availability.Segment
	length := max(1, t.Length())
	for i := range t.Items {
		s := &t.Items[i]
		from, to := availability.Span{From: t.From, To: s.From}.Length(), availability.Span{From: t.From, To: s.To}.Length()
		for c := from * columns / length; c <= min((to*columns-1)/length, columns-1); c++ {
			if winners[c] == nil || rank(s) < rank(winners[c]) {
				winners[c] = s
			}
		}
	}
	const width = 100.0 / columns
	for c, s := range winners {
		switch {
		case s == nil:
		case c > 0 && s == winners[c-1]:
			pieces[len(pieces)-1].Width += width
		default:
			pieces = append(pieces, piece{s, phases[rank(s)].Name, float64(c) * width, width})
		}
	}
	return pieces
}

type phaseTotal struct {
	phase
	Length time.Duration
}

// Legend lists every phase, the best first, with its time in the window.
func (t *timeline) Legend() []phaseTotal {
	legend := make([]phaseTotal, len(phases))
	for i, p := range phases {
		legend[i].phase = p
	}
	for _, s := range t.Items {
		legend[rank(&s)].Length += s.To.Sub(s.From)
	}
	slices.Reverse(legend)
	return legend
}

// Ticks returns five evenly spaced times, written as briefly as the window allows.
func (t *timeline) Ticks() (ticks []string) {
	length, layout := t.To.Sub(t.From), "15:04"
	if length > 23*time.Hour {
		layout = "Jan 2 15:04"
	} else if length < 10*time.Minute {
		layout = time.TimeOnly
	}
	for i := range time.Duration(5) {
		ticks = append(ticks, t.From.Add(length/4*i).UTC().Format(layout))
	}
	return ticks
}
