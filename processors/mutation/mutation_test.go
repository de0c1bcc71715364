package mutation_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/mutation"
	"github.com/fleetstream/fleetstream/processors/testdata/vectors"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func Example() {
	spec, _ := mutation.Create("shop-12", events.ClusterSpec{
		Zone:   "eu-west-1a",
		Taints: []events.Taint{{Key: "draining", Effect: events.EffectNoExecute}},
	}, time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	fmt.Println(spec.Zones, spec.Taints[0].TimeAdded, len(spec.ResourceModels), "grades")

	_, err := mutation.Create("shop-12", events.ClusterSpec{SyncMode: "pull"}, time.Time{})
	fmt.Println(err)
	// Output:
	// [eu-west-1a] 2026-01-01 12:00:00 +0000 UTC 9 grades
	// spec.syncMode: "pull" must be Push or Pull
}

type vector struct {
	ClusterName string
	Now         time.Time
	Spec        events.ClusterSpec
	Want        *events.ClusterSpec
	Invalid     []string
	Tags        []string
}

func TestVectors(t *testing.T) {
	vectors.Run(t, "mutation.jsonl", func(t *testing.T, v vector) {
		given := fmt.Sprint(v.Spec)
		got, err := mutation.Create(v.ClusterName, v.Spec, v.Now)
		if diff := cmp.Diff(v.wantedFaults(), faults(err)); diff != "" {
			t.Fatalf("faults: -want +got:\n%s%v", diff, err)
		}
		if fmt.Sprint(v.Spec) != given {
			t.Error("the caller's spec was changed")
		}
		if err != nil {
			return
		}
		if v.Want != nil {
			if diff := cmp.Diff(*v.Want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		}
		for _, resent := range []events.ClusterSpec{v.Spec, got} {
			if again, err := mutation.Update(v.ClusterName, resent, got, v.Now.Add(time.Hour)); err != nil || !cmp.Equal(got, again) {
				t.Errorf("sending it again gave %v, %v; want %v", again, err, got)
			}
		}
	})
}

// wantedFaults is what Karmada refused, with our departures.
func (v vector) wantedFaults() []string {
	ours := map[string]string{"metadata.name": "cluster", "spec.spec": "spec.zone", "spec.Zone": "spec.zone", "spec.Zones": "spec.zones"}
	paths := map[string]bool{}
	for _, path := range v.Invalid {
		if renamed, ok := ours[path]; ok {
			path = renamed
		}
		paths[path] = true
	}
	if len(validation.IsDNS1123Subdomain(v.ClusterName)) == 0 {
		delete(paths, "cluster")
	}
	if v.Spec.SyncMode == "" {
		delete(paths, "spec.syncMode")
	}
	if slices.Contains(v.Tags, "equal-bounds-rejected") || len(v.Invalid) > 1 && contiguous(v.Spec.ResourceModels) {
		delete(paths, "spec.resourceModels") // the tag is only on cases that have no other fault
	}
	if slices.ContainsFunc(v.Spec.ResourceModels, degenerate) {
		paths["spec.resourceModels"] = true
	}
	if v.Spec.Zone == "" && slices.Contains(v.Spec.Zones, "") {
		paths["spec.zones"] = true
	}
	return slices.Sorted(maps.Keys(paths))
}

func degenerate(m events.ResourceModel) bool {
	names := map[string]bool{}
	for _, r := range m.Ranges {
		names[r.Name] = true
	}
	return len(names) == 0 || len(names) < len(m.Ranges)
}

// contiguous reports whether each grade starts, by value, where the one below it ends.
func contiguous(given []events.ResourceModel) bool {
	value := func(q events.Quantity) float64 {
		parsed, _ := q.Parse()
		return parsed.AsApproximateFloat64()
	}
	models := slices.SortedStableFunc(slices.Values(given), func(a, b events.ResourceModel) int { return int(a.Grade) - int(b.Grade) })
	for i := 1; i < len(models); i++ {
		meet := func(below, above events.ResourceRange) bool {
			low, high := below.Min, above.Min
			if i == 1 {
				low = "0"
			}
			end, _ := below.Max.Parse()
			start, _ := high.Parse()
			return below.Name == above.Name && end.Cmp(start) == 0 && value(low) < value(high) && value(high) < 1<<63
		}
		if models[i].Grade == models[i-1].Grade || !slices.EqualFunc(models[i-1].Ranges, models[i].Ranges, meet) {
			return false
		}
	}
	return true
}

func faults(err error) []string {
	paths := map[string]bool{}
	if refused, ok := errors.AsType[*mutation.Error](err); ok {
		for _, fault := range refused.Faults {
			paths[fault.Field] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

func TestEqualBoundsInAnySpelling(t *testing.T) {
	got, err := mutation.Create("shop-12.eu."+strings.Repeat("x", 60), events.ClusterSpec{ResourceModels: []events.ResourceModel{
		{Grade: 0, Ranges: []events.ResourceRange{{Name: "memory", Max: "1.5Gi"}}},
		{Grade: 1, Ranges: []events.ResourceRange{{Name: "memory", Min: "1536Mi"}}},
	}}, noon)
	if want := "[{0 [{memory 0 1536Mi}]} {1 [{memory 1536Mi 9223372036854775807}]}]"; err != nil || fmt.Sprint(got.ResourceModels) != want {
		t.Errorf("got %v, %v; want %s", got.ResourceModels, err, want)
	}
}

func TestConnectionFields(t *testing.T) {
	for _, c := range []struct {
		spec events.ClusterSpec
		want []string
	}{
		{events.ClusterSpec{APIEndpoint: "https://198.51.100.1:6443", ProxyURL: "socks5://198.51.100.2", SecretRef: &events.SecretRef{Namespace: "a", Name: "b"}}, nil},
		{events.ClusterSpec{APIEndpoint: "api.example.com"}, []string{"spec.apiEndpoint"}},
		{events.ClusterSpec{APIEndpoint: "https://api.example.com?x=1"}, []string{"spec.apiEndpoint"}},
		{events.ClusterSpec{APIEndpoint: "https://me:hunter2@api.example.com"}, []string{"spec.apiEndpoint"}},
		{events.ClusterSpec{ProxyURL: "ftp://me:hunter2@proxy.example.com"}, []string{"spec.proxyURL"}},
		{events.ClusterSpec{SecretRef: &events.SecretRef{Name: "b"}}, []string{"spec.secretRef.namespace"}},
		{events.ClusterSpec{ImpersonatorSecretRef: &events.SecretRef{Namespace: "a"}}, []string{"spec.impersonatorSecretRef.name"}},
	} {
		_, err := mutation.Create("a", c.spec, noon)
		if !slices.Equal(faults(err), c.want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%+v gave %v, want faults at %v", c.spec, err, c.want)
		}
	}
}
