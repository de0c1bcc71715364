package api

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the hub's image has no zone files

	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// Report is the availability of clusters in a window.
type Report struct {
	Meta
	availability.Result
}

// Report returns a row for each cluster that existed in the window, or for each value of a label.
func (s *Server) Report(ctx context.Context, q Query) (Report, error) {
	meta, err := s.statusOver(ctx, q)
	if err != nil {
		return Report{}, err
	}
	window, report := meta.window(q), q.NewReport()
	err = s.read(ctx, q, func(_ string, v *sqlstore.View) {
		for facts := range v.Facts(q.Cluster, window, q.Terms) {
			report.Add(facts, window)
		}
	})
	return Report{meta, report.Result(window)}, err
}

// NewReport returns the empty report that q asks for.
func (q Query) NewReport() *availability.Report {
	return &availability.Report{By: q.By, Selection: q.Selection, Terms: q.Terms, LoadZone: LoadZone}
}

// LoadZone finds a zone by its IANA name. It refuses "Local", which differs from machine to machine.
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%.64q is not a time zone, such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// SetTerm reads one of the parameters that say what a report counts.
func (q *Query) SetTerm(name, text string) (err error) {
	switch t := &q.Terms; name {
	case "condition":
		t.Condition = strings.TrimSpace(text)
	case "silence":
		if t.SilenceUnknown = strings.EqualFold(text, "unknown"); !t.SilenceUnknown && !strings.EqualFold(text, "down") {
			err = fmt.Errorf("%.64q is neither down nor unknown", text)
		}
	case "hours":
		t.Hours, err = availability.ParseHours(text)
	case "timezone":
		t.Zone, err = LoadZone(text)
	case "target":
		t.Target, err = availability.ParseTarget(text)
	case "daily":
		if t.Daily, err = strconv.ParseBool(text); err != nil {
			err = fmt.Errorf("%.64q is neither true nor false", text)
		}
	}
	return err
}

// spellTerms adds those that are set, so that a hub that lacks the others still answers.
func spellTerms(values url.Values, t availability.Terms) url.Values {
	terms := map[string]string{"condition": t.Condition, "hours": t.Hours.String(), "target": t.Target.String()}
	if t.SilenceUnknown {
		terms["silence"] = "unknown"
	}
	if t.Zone != nil {
		terms["timezone"] = t.Zone.String()
	}
	if t.Daily {
		terms["daily"] = "true"
	}
	for name, text := range terms {
		if text != "" {
			values.Set(name, text)
		}
	}
	return values
}
