package sqlstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func head(kind events.EventType, second int) events.Header {
	return events.Header{Seq: uint64(second + 1), Type: kind, Cluster: "a", Time: start.Add(time.Duration(second) * time.Second)}
}

// unknown is a health event whose Ready has been Unknown from the start.
func unknown(second int, reason string) *events.HealthEvent {
	return &events.HealthEvent{Header: head(events.TypeHealth, second), Agent: "v9", Conditions: []events.Condition{
		{Type: events.ConditionHealthy, Status: events.Unknown, Reason: reason, LastTransitionTime: start},
		{Type: events.ConditionReady, Status: events.Unknown, Reason: reason, LastTransitionTime: start},
	}}
}

// read feeds a new database, and looks at it.
func read(t *testing.T, list []events.Event, look func(*View)) {
	t.Helper()
	db, err := OpenSQLite(filepath.Join(t.TempDir(), "history.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Projection("main").Apply(t.Context(), events.Batch{Events: list})
	if err := errors.Join(err, db.Read(t.Context(), "main", func(v *View) error { look(v); return nil })); err != nil {
		t.Fatal(err)
	}
}

func TestKeysKeepTheirStoredSpelling(t *testing.T) {
	for item, key := range map[string]query.Key{
		"":                       {Type: events.TypeHealth, Cluster: "a"},
		"canary":                 {Type: events.TypeGroup, Name: "canary"},
		"shop/till":              {Type: events.TypeEndpoints, Cluster: "a", Namespace: "shop", Name: "till"},
		"Node//n1/":              {Type: events.TypeObject, Cluster: "a", Kind: "Node", Name: "n1"},
		"App/apps/a%2Fb%25/x.io": {Type: events.TypeObject, Cluster: "a", Kind: "App", Namespace: "apps", Name: "a/b%", APIGroup: "x.io"},
	} {
		if at := positionOf(key); at.Item != item || at.key(key.Type) != key {
			t.Errorf("%+v is stored as %q, want %q, and read as %+v", key, at.Item, item, at.key(key.Type))
		}
	}
}

func TestOptionalFieldsComeBack(t *testing.T) {
	list := []events.Event{
		unknown(0, "Timeout"),
		&events.ObjectEvent{Header: head(events.TypeObject, 1), Kind: "Job", Name: "j", Status: events.False, AttemptedRevision: "r2", Uncounted: true},
	}
	read(t, list, func(v *View) {
		for _, e := range list {
			if diff := cmp.Diff([]events.Event{e}, slices.Collect(v.Latest(StateQuery{Type: e.Head().Type}))); diff != "" {
				t.Error(diff)
			}
		}
		for e := range v.Latest(StateQuery{Type: events.TypeObject, Selection: query.Selection{AtFault: true}}) {
			t.Errorf("an uncounted object is at fault: %+v", e)
		}
	})
}

func TestPhasesOfThePast(t *testing.T) {
	removed := &events.HealthEvent{Header: head(events.TypeHealth, 90), Deleted: true}
	read(t, []events.Event{unknown(0, "Timeout"), unknown(40, events.ReasonSilent), unknown(60, events.ReasonSilent), removed}, func(v *View) {
		var moves []string
		for move := range v.Transitions(query.Selection{}, time.Time{}) {
			moves = append(moves, fmt.Sprint(move.Time.Sub(start), " ", move.From, ">", move.Phase))
		}
		if want := []string{"1m30s Silent>Absent", "40s Unknown>Silent", "0s Absent>Unknown"}; !slices.Equal(moves, want) {
			t.Errorf("transitions are %v, want %v", moves, want)
		}
		at := start.Add(70 * time.Second)
		brief, _ := v.Fleet("", at).Cluster("a")
		if whole := v.Cluster("a", at); brief.Phase != query.Silent || whole.Phase != query.Silent || whole.Since.Sub(start) != 40*time.Second {
			t.Errorf("in brief it is %s, and in whole %s since %s", brief.Phase, whole.Phase, whole.Since)
		}
		if c := v.Cluster("a", time.Time{}); c != nil {
			t.Errorf("a removed cluster is %s", c.Phase)
		}
	})
}
