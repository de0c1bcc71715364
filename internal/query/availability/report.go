package availability

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/internal/query"
)

// Millis is a length of time that is written in seconds. A time.Duration would overflow at 292
// years, which a fleet of 100,000 lives through in a day or two.
type Millis int64

// Seconds returns the length in seconds.
func (m Millis) Seconds() float64 { return float64(m) / 1000 }

func (m Millis) String() string { return strconv.FormatFloat(m.Seconds(), 'f', -1, 64) }

// MarshalJSON implements json.Marshaler.
func (m Millis) MarshalJSON() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Millis) UnmarshalJSON(data []byte) error {
	var seconds float64
	err := json.Unmarshal(data, &seconds)
	*m = Millis(math.Round(seconds * 1000))
	return err
}

// Totals adds up timelines.
type Totals struct {
	Up          Millis `json:"upSeconds"`
	Down        Millis `json:"downSeconds"`
	CutOff      Millis `json:"cutOffSeconds"`
	Unknown     Millis `json:"unknownSeconds"`
	Maintenance Millis `json:"maintenanceSeconds"`
	// Outages counts runs of down time. Only time known to be up, or removal, ends a run.
	Outages int `json:"outages"`
	// Availability is the share of up and cut off in the time that is known, or nil if none is.
	Availability *float64 `json:"availability"`
}

// Add takes in one cluster's timeline.
func (t *Totals) Add(line []Segment) {
	failing := false
	for i, s := range line {
		if s.Phase == Up || s.Phase == CutOff || i > 0 && line[i-1].To.Before(s.From) {
			failing = false
		}
		if s.Phase == Down && !failing {
			t.Outages++
			failing = true
		}
		*t.column(s.Phase) += s.Length()
	}
	if known := t.Up + t.CutOff + t.Down; known > 0 {
		t.Availability = new(float64(t.Up+t.CutOff) / float64(known))
	}
}

func (t *Totals) column(phase Phase) *Millis {
	switch phase {
	case Up:
		return &t.Up
	case Down:
		return &t.Down
	case CutOff:
		return &t.CutOff
	case Maintenance:
		return &t.Maintenance
	}
	return &t.Unknown
}

// Row is a line of a report: one cluster, or all those with one value of a label.
type Row struct {
	Cluster string `json:"cluster,omitempty"`
	Label   string `json:"label,omitempty"`
	// Value is empty for the clusters that lack the label.
	Value    *string `json:"value,omitempty"`
	Clusters int     `json:"clusters,omitempty"`
	Totals
}

// Report gathers rows, one cluster at a time.
type Report struct {
	// By, if set, is the label by whose values clusters are added up.
	By string
	query.Selection

	rows map[string]*Row
}

// Add counts a cluster, unless it did not exist in the window.
func (r *Report) Add(f Facts, window Span) {
	if !r.Picks(f.Cluster, labels.Set(f.Labels)) {
		return
	}
	line := f.Timeline(window)
	if len(line) == 0 {
		return
	}
	key, row := f.Cluster, &Row{Cluster: f.Cluster}
	if r.By != "" {
		key = f.Labels[r.By]
		row = &Row{Label: r.By, Value: &key}
	}
	if r.rows == nil {
		r.rows = map[string]*Row{}
	}
	row = cmp.Or(r.rows[key], row)
	r.rows[key] = row
	row.Add(line)
	if r.By != "" {
		row.Clusters++
	}
}

// Key returns the cluster or the label value that the row is about.
func (r Row) Key() string {
	if r.Value != nil {
		return *r.Value
	}
	return r.Cluster
}

// Rows returns the rows in order of Key. It is never nil.
func (r *Report) Rows() []Row {
	rows := make([]Row, 0, len(r.rows))
	for _, row := range r.rows {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Key(), b.Key()) })
	return rows
}
