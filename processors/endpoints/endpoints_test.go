package endpoints_test

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/utils/dump"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/endpoints"
	"github.com/fleetstream/fleetstream/processors/testdata/vectors"
)

func at(addresses ...string) events.Endpoint { return events.Endpoint{Addresses: addresses} }

func ExampleDiff() {
	before := endpoints.NewSet(events.Endpoint{Addresses: []string{"198.51.100.7"}})
	after := endpoints.NewSet(events.Endpoint{Addresses: []string{"198.51.100.8"}})
	delta := endpoints.Diff(before, after)
	fmt.Println("added", delta.Added[0].Addresses, "removed", delta.Removed[0].Addresses)
	// Output: added [198.51.100.8] removed [198.51.100.7]
}

// An endpoint that moves from one slice to another never leaves its service.
func Example() {
	pod := []events.Endpoint{{Addresses: []string{"198.51.100.7"}}}
	var till endpoints.Service
	fmt.Println(len(till.Put(endpoints.NewSlice("till-a", nil, pod), 1).Added), "added")
	fmt.Println(till.Put(endpoints.NewSlice("till-b", nil, pod), 2).Empty(), till.Delete("till-a").Empty())
	fmt.Printf("%+v\n", till.Backends())
	// Output:
	// 1 added
	// true true
	// {Total:1 Ready:1 Serving:1 Terminating:0}
}

type outcome struct{ Added, Removed, Updated, Unchanged []events.Endpoint }

type vector struct {
	Before, After []events.Endpoint
	Want          outcome
}

func identities(list []events.Endpoint) (ids []events.Endpoint) {
	for _, e := range list {
		ids = append(ids, events.Endpoint{Addresses: slices.Sorted(slices.Values(e.Addresses)), Hostname: e.Hostname})
	}
	return ids
}

func TestVectors(t *testing.T) {
	vectors.Run(t, "endpoints.jsonl", func(t *testing.T, v vector) {
		after := endpoints.NewSet(v.After...)
		d := endpoints.Diff(endpoints.NewSet(v.Before...), after)
		after.Delete(slices.Concat(d.Added, d.Updated)...)
		got := outcome{identities(d.Added), identities(d.Removed), identities(d.Updated), identities(after.List())}
		if diff := cmp.Diff(v.Want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	})
}

func TestIdentity(t *testing.T) {
	shuffled := at("b", "a")
	if x, y := endpoints.Identify(shuffled), endpoints.Identify(at("a", "b")); x != y || x.Hash() != y.Hash() {
		t.Error("the order of addresses matters")
	}
	if shuffled.Addresses[0] != "b" {
		t.Error("the caller's addresses were sorted")
	}
	lookalikes := []events.Endpoint{
		at(), at(""), at("", ""), at("a"), at("a", "a"), at("ab"), at("a", "b"), at("a,b"), at("\x00\x00\x01a\x01b"),
		{Hostname: "a"}, {Addresses: []string{"a"}, Hostname: "b"},
	}
	if n := endpoints.NewSet(lookalikes...).Len(); n != len(lookalikes) {
		t.Errorf("%d endpoints became %d", len(lookalikes), n)
	}
}

func TestSet(t *testing.T) {
	var s endpoints.Set
	later := events.Endpoint{Addresses: []string{"a"}, Zone: new("z")}
	s.Insert(at("c"), at("a"), at("b"), later)
	s.Delete(at("c"), at("absent"))
	if got, ok := s.Get(at("a")); !ok || !cmp.Equal(got, later) || s.Has(at("c")) || !s.Has(at("b")) {
		t.Errorf("the set holds %v", s.List())
	}
	var popped []events.Endpoint
	for e, ok := s.Pop(); ok; e, ok = s.Pop() {
		popped = append(popped, e)
	}
	slices.SortFunc(popped, endpoints.Compare)
	if !cmp.Equal(popped, []events.Endpoint{later, at("b")}) || s.Len() != 0 {
		t.Errorf("popped %v and left %d", popped, s.Len())
	}
}

func TestCanonical(t *testing.T) {
	e := at("DB.example", "::ffff:198.51.100.7", "2001:DB8:0::1", "198.51.100.07")
	e.Conditions.Ready = new(false)
	want := at("198.51.100.07", "198.51.100.7", "2001:db8::1", "DB.example")
	want.Conditions = events.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(false)}
	if diff := cmp.Diff(want, endpoints.Canonical(e)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func copyOf(pod, node string, ready, terminating bool) events.Endpoint {
	return events.Endpoint{
		Addresses: []string{"198.51.100.7"}, NodeName: &node, TargetRef: &events.TargetRef{Name: pod, ResourceVersion: node},
		Conditions: events.EndpointConditions{Ready: &ready, Terminating: &terminating},
	}
}

func TestWhichCopyWins(t *testing.T) {
	s := &endpoints.Service{}
	for i, step := range []struct {
		why, slice string
		port       int32
		held       events.Endpoint
		want       string
	}{
		{"the only one", "a", 80, copyOf("p", "n1", true, false), "n1 1"},
		{"of one target the last, even if not ready", "b", 80, copyOf("p", "n2", false, true), "n2 1"},
		{"resending is no change", "a", 80, copyOf("p", "n1", true, false), "n2 1"},
		{"nor are ports, which are pooled", "a", 81, copyOf("p", "n1", true, false), "n2 2"},
		{"between targets one not terminating", "c", 80, copyOf("q", "n3", false, false), "n3 2"},
		{"even against a later one", "b", 80, copyOf("p", "n4", false, true), "n3 2"},
		{"a ready one before that", "b", 80, copyOf("p", "n5", true, true), "n5 2"},
		{"and then the last", "c", 80, copyOf("q", "n6", true, true), "n6 2"},
	} {
		s.Put(endpoints.NewSlice(step.slice, []events.Port{{Port: step.port}}, []events.Endpoint{step.held}), uint64(i+1))
		s = endpoints.Load(s.Save())
		if e := s.List()[0]; fmt.Sprint(*e.NodeName, " ", len(e.Ports)) != step.want {
			t.Errorf("%s: got node %s with ports %v, want %s", step.why, *e.NodeName, e.Ports, step.want)
		}
	}
}

func pods(from, n int) []events.Endpoint {
	list := make([]events.Endpoint, n)
	for i := range list {
		name := fmt.Sprint("pod-", from+i)
		list[i] = events.Endpoint{
			Addresses: []string{fmt.Sprintf("2001:db8::%x", 1+from+i)}, NodeName: new("node"), Zone: new("zone"),
			Conditions: events.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &events.TargetRef{Kind: "Pod", Namespace: "shop", Name: name, UID: name},
		}
	}
	return list
}

// dumpDiff counts changes in the usual way, keyed by the hash of a reflective dump of each identity.
func dumpDiff(before, after []events.Endpoint) (changes int) {
	index := func(list []events.Endpoint) map[string]*events.Endpoint {
		set := map[string]*events.Endpoint{}
		for i, e := range list {
			hash := fnv.New128a()
			hash.Write([]byte(dump.ForHash(struct {
				Addresses []string
				Hostname  string
			}{slices.Sorted(slices.Values(e.Addresses)), e.Hostname})))
			set[fmt.Sprintf("%x", hash.Sum(nil))] = &list[i]
		}
		return set
	}
	old := index(before)
	for key, e := range index(after) {
		if !reflect.DeepEqual(old[key], e) {
			changes++
		}
		delete(old, key)
	}
	return changes + len(old)
}

// BenchmarkSliceDiff builds two sets of 100 endpoints and compares them.
func BenchmarkSliceDiff(b *testing.B) {
	before, after := pods(0, 100), pods(1, 100)
	ours := func(before, after []events.Endpoint) int {
		d := endpoints.Diff(endpoints.NewSet(before...), endpoints.NewSet(after...))
		return len(d.Added) + len(d.Updated) + len(d.Removed)
	}
	run := func(name string, diff func(before, after []events.Endpoint) int) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if n := diff(before, after); n != 2 {
					b.Fatalf("%d changes, want 2", n)
				}
			}
		})
	}
	run("fleetstream", ours)
	run("reflective-dump", dumpDiff)
}
