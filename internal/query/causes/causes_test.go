package causes

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

// shop is a site of a seeded fleet.
type shop map[string]string

func randomShop(r *rand.Rand, i int) shop {
	pick := func(prefix string, n int) string { return fmt.Sprint(prefix, r.IntN(n)) }
	return shop{
		"label.region": pick("r", 5), "label.carrier": pick("c", 3), "label.ring": pick("g", 2), "label.model": pick("m", 8),
		"label.city": pick("t", 60), "label.id": fmt.Sprint(i), "version": pick("v1.3", 4), "revision": pick("r4", 3),
	}
}

func (s shop) enter(survey *Survey, failing bool) {
	head := events.Header{Cluster: "shop-" + s["label.id"]}
	health := &events.HealthEvent{Header: head, Version: s["version"], Labels: map[string]string{}}
	for key, value := range s {
		if len(key) > len(KeyRevision) || key == "label.id" {
			health.Labels[key[len(LabelPrefix):]] = value
		}
	}
	object := &events.ObjectEvent{Header: head, Kind: "HelmRelease", Namespace: "apps", Name: "pos", Revision: s["revision"], Status: events.True}
	if object.Type = events.TypeObject; failing {
		object.Status, object.Revision, object.AttemptedRevision = events.False, "older", s["revision"]
	}
	health.Conditions = []events.Condition{
		{Type: "Healthy", Status: object.Status}, {Type: "HelmReleaseReady", Status: object.Status, Message: "1 of 1 not ready: apps/pos"}, {Type: "Ready", Status: events.True},
	}
	survey.Take("", health)
	if s["revision"] != "" {
		survey.Take("", object)
	}
}

// seeded returns a fleet in which 85% of the sites with the planted attributes fail, and 2% of all.
func seeded(seed uint64, size int, planted []Attribute) *Survey {
	r, survey := rand.New(rand.NewPCG(seed, 14)), new(Survey)
	noise := 0.02
	if len(planted) == 0 {
		noise = 0.02 + r.Float64()/2
	}
	for i := range size {
		s := randomShop(r, i)
		struck := len(planted) > 0 && !slices.ContainsFunc(planted, func(a Attribute) bool { return s[a.Key] != a.Value })
		s.enter(survey, struck && r.Float64() < 0.85 || r.Float64() < noise)
	}
	return survey
}

func TestFindsWhatWasPlanted(t *testing.T) {
	for _, planted := range [][]Attribute{
		{}, {{"revision", "r42"}}, {{"version", "v1.31"}}, {{"label.model", "m3"}}, {{"label.city", "t7"}},
		{{"label.carrier", "c1"}, {"label.region", "r2"}}, {{"revision", "r42"}, {"label.model", "m3"}}, {{"version", "v1.31"}, {"label.ring", "g0"}},
	} {
		right := 0
		for seed := range uint64(100) {
			if slices.Equal(seeded(seed, 600, planted).Causes()[0].Common, planted) {
				right++
			}
		}
		if t.Logf("%v: %d of 100", planted, right); right < 95 {
			t.Errorf("%v was found %d times in 100, want 95", planted, right)
		}
	}
}

func TestAnObjectIsComparedWhereItIs(t *testing.T) {
	for failing, want := range map[int]string{20: "", 200: "revision=r1 (200 of 200 that have it, 0 of 1,800 others)"} {
		var survey Survey
		for i := range 2000 {
			s := shop{"label.id": fmt.Sprint(i)}
			if i < 200 {
				s["revision"], s["label.format"] = "r1", "large"
			}
			s.enter(&survey, i < failing)
		}
		if got := survey.Causes()[0].InCommon(); got != want {
			t.Errorf("with %d failing: got %q, want %q", failing, got, want)
		}
	}
}

func TestTheTailIsFishers(t *testing.T) {
	// The lady tasting tea: 4 of 8 cups, with 3 or 4 right.
	for hits, want := range map[int]float64{3: 17.0 / 70, 4: 1.0 / 70} {
		if got := math.Exp(logTail(8, 4, 4, hits)); math.Abs(got-want) > 1e-9 {
			t.Errorf("%d hits: got %v, want %v", hits, got, want)
		}
	}
}

func BenchmarkCausesOf100000(b *testing.B) {
	survey := seeded(1, 100_000, []Attribute{{"revision", "r42"}, {"label.ring", "g0"}})
	for b.Loop() {
		survey.Causes()
	}
}
