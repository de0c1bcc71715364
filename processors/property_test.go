package processors_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
	"github.com/fleetstream/fleetstream/processors/endpoints"
	"github.com/fleetstream/fleetstream/processors/summary"
)

func eachSeed(t *testing.T, seeds uint64, entries int, check func(*testing.T, []entry)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { check(t, richLog(seed, entries)) })
	}
}

func foldAll(f *processors.Fold, log []events.Record) (all []events.Event) {
	for _, rec := range log {
		all = append(all, f.Apply(rec)...)
	}
	return all
}

func fresh(log []entry) []events.Event {
	return foldAll(processors.New(processors.Options{}), records(log))
}

func sameEvents(t *testing.T, want, got []events.Event) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if a, b := encoded(want[i:i+1]), encoded(got[i:i+1]); !bytes.Equal(a, b) {
			t.Fatalf("got\n%swant\n%s", b, a)
		}
	}
	equal(t, len(want), len(got))
}

func TestASnapshotChangesNoByte(t *testing.T) {
	defer func(zone *time.Location) { time.Local = zone }(time.Local)
	time.Local = time.FixedZone("elsewhere", 3600)
	eachSeed(t, 3, 400, func(t *testing.T, log []entry) {
		w := newTwins(t, processors.Options{})
		for _, rec := range records(log) {
			w.apply(rec)
		}
	})
}

func TestEventsNeverChangeAndRecordsAreNotKept(t *testing.T) {
	eachSeed(t, 3, 1500, func(t *testing.T, log []entry) {
		f := processors.New(processors.Options{})
		var all []events.Event
		var atOnce []byte
		for _, rec := range records(log) {
			out := f.Apply(rec)
			all, atOnce = append(all, out...), append(atOnce, encoded(out)...)
			clear(rec.Data)
		}
		if !bytes.Equal(atOnce, encoded(all)) || bytes.Contains(atOnce, []byte(":null")) {
			t.Error("an event changed after it was emitted, or holds a null")
		}
		sameEvents(t, fresh(log), all)
	})
}

// TestResendingChangesNothing compares a log that resends old entries with one that has entries
// without effect in the same places.
func TestResendingChangesNothing(t *testing.T) {
	eachSeed(t, 5, 1000, func(t *testing.T, log []entry) {
		log = slices.DeleteFunc(log, func(e entry) bool { return e.payload.EntryType() == events.EntryRemove })
		r := rand.New(rand.NewPCG(1, 2))
		var resent, padded []entry
		for i, e := range log {
			resent, padded = append(resent, e), append(padded, e)
			if old := log[r.IntN(i+1)]; old.payload.EntryType().Channel() == events.ChannelAgent {
				resent = append(resent, entry{e.time, old.cluster, old.payload})
				padded = append(padded, entry{e.time, "", &events.Remove{Cluster: "absent"}})
			}
		}
		sameEvents(t, fresh(padded), fresh(resent))
	})
}

func TestEndpointOrderNeverMatters(t *testing.T) {
	eachSeed(t, 5, 1000, func(t *testing.T, log []entry) {
		want := fresh(log)
		r := rand.New(rand.NewPCG(1, 2))
		for _, e := range log {
			if s, ok := e.payload.(*events.Slice); ok {
				r.Shuffle(len(s.Endpoints), func(i, j int) { s.Endpoints[i], s.Endpoints[j] = s.Endpoints[j], s.Endpoints[i] })
				slices.Reverse(s.Ports)
			}
		}
		sameEvents(t, want, fresh(log))
	})
}

func TestDeltasGiveTheSetThatTheHashDescribes(t *testing.T) {
	eachSeed(t, 10, 2000, func(t *testing.T, log []entry) {
		sets := map[string]*endpoints.Set{}
		for _, e := range fresh(log) {
			switch e := e.(type) {
			case *events.ResetEvent:
				clear(sets)
			case *events.HealthEvent:
				maps.DeleteFunc(sets, func(key string, _ *endpoints.Set) bool { return e.Deleted && strings.HasPrefix(key, e.Cluster+"/") })
			case *events.EndpointsEvent:
				key := e.Cluster + "/" + e.Service
				if sets[key] == nil {
					sets[key] = endpoints.NewSet()
				}
				applyDelta(t, sets[key], e)
			}
		}
	})
}

func applyDelta(t *testing.T, set *endpoints.Set, e *events.EndpointsEvent) {
	t.Helper()
	before := endpoints.NewSet(set.List()...)
	set.Delete(e.Removed...)
	set.Insert(slices.Concat(e.Added, e.Updated)...)
	d := endpoints.Diff(before, set)
	equal(t, []int{len(d.Added), len(d.Updated), len(d.Removed)}, []int{len(e.Added), len(e.Updated), len(e.Removed)})
	equal(t, endpoints.Digest(set.List()), e.Hash)

	ready := map[string]bool{}
	for _, endpoint := range set.List() {
		backend := fmt.Sprint(endpoint.Addresses)
		if endpoint.TargetRef != nil {
			backend = fmt.Sprint(*endpoint.TargetRef)
		}
		ready[backend] = ready[backend] || *endpoint.Conditions.Ready
	}
	equal(t, len(ready), e.Backends.Total)
	maps.DeleteFunc(ready, func(_ string, isReady bool) bool { return !isReady })
	equal(t, len(ready), e.Backends.Ready)
}

func TestEveryConditionPassesKubernetesValidation(t *testing.T) {
	eachSeed(t, 5, 1500, func(t *testing.T, log []entry) {
		for _, e := range fresh(log) {
			var list []metav1.Condition
			for _, c := range conditionsOf(e) {
				list = append(list, metav1.Condition{
					Type: c.Type, Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
					ObservedGeneration: c.ObservedGeneration, LastTransitionTime: metav1.NewTime(c.LastTransitionTime),
				})
				if len(c.Message) > 1024 || strings.ToValidUTF8(c.Message, "") != c.Message {
					t.Fatalf("event %d has the message %q", e.Head().Seq, c.Message)
				}
			}
			if faults := validation.ValidateConditions(list, nil); len(faults) > 0 {
				t.Fatalf("event %d: %v", e.Head().Seq, faults)
			}
		}
	})
}

func conditionsOf(e events.Event) []events.Condition {
	switch e := e.(type) {
	case *events.HealthEvent:
		return e.Conditions
	case *events.GroupEvent:
		return e.Conditions
	case *events.ObjectEvent:
		if !e.Deleted {
			return []events.Condition{{Type: e.Kind + "Ready", Status: e.Status, Reason: e.Reason, Message: e.Message, LastTransitionTime: e.Time}}
		}
	}
	return nil
}

func TestGroupsEqualARecount(t *testing.T) {
	eachSeed(t, 5, 1500, func(t *testing.T, log []entry) {
		clusters := map[string]*events.HealthEvent{}
		var restated uint64 // a reset repeats groups as they were last judged
		for _, e := range fresh(log) {
			switch e := e.(type) {
			case *events.ResetEvent:
				restated = e.Cause
			case *events.HealthEvent:
				if clusters[e.Cluster] = e; e.Deleted {
					delete(clusters, e.Cluster)
				}
			case *events.GroupEvent:
				if !e.Deleted && e.Cause != restated {
					recount(t, clusters, e, events.ConditionReady, e.Counts.Ready)
					recount(t, clusters, e, events.ConditionHealthy, e.Counts.Healthy)
				}
			}
		}
	})
}

func recount(t *testing.T, clusters map[string]*events.HealthEvent, e *events.GroupEvent, conditionType string, got events.StatusCounts) {
	t.Helper()
	var counts events.StatusCounts
	var members []summary.Object
	for name, h := range clusters {
		if must(labels.Parse(e.Selector)).Matches(labels.Set(h.Labels)) {
			counts.Add(h.Condition(conditionType).Status, 1)
			members = append(members, summary.Object{Name: name, Conditions: h.Conditions})
		}
	}
	equal(t, counts, got)
	equal(t, len(members), e.Clusters)
	want, ok := summary.Aggregate(members, summary.Target{}, summary.Options{Conditions: []string{conditionType}, UnknownAboveHealthy: true})
	if !ok {
		want = events.Condition{Status: events.Unknown, Reason: events.ReasonNoClusters}
	}
	shown := e.Condition(conditionType)
	equal(t, fmt.Sprint(want.Status, want.Reason), fmt.Sprint(shown.Status, shown.Reason))
}
