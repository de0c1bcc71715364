package web

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetstream/fleetstream/events"
)

type capacity struct{ *events.CapacityEvent }

// usage is how much of one resource is requested.
type usage struct {
	Name, Requested, Allocatable string
	Share                        float64
}

// Usage lists the resources that the cluster has any of.
func (c capacity) Usage() (list []usage) {
	for _, name := range slices.Sorted(maps.Keys(c.Allocatable)) {
		if has, asked := amount(c.Allocatable[name]), amount(c.Requested[name]); has > 0 && len(list) < maxItems {
			list = append(list, usage{name, inUnits(name, asked), inUnits(name, has), asked / has})
		}
	}
	return list
}

func amount(q events.Quantity) float64 {
	parsed, _ := resource.ParseQuantity(string(q)) // the fold has checked it, and none is 0
	return parsed.AsApproximateFloat64()
}

// inUnits writes both amounts of a resource in one unit, which quantities such as "1500m" and "4" are not.
func inUnits(name string, n float64) string {
	if name == "memory" || strings.HasSuffix(name, "storage") || strings.HasPrefix(name, "hugepages-") {
		return english.Sprintf("%.1f GiB", n/(1<<30))
	}
	return strings.TrimSuffix(english.Sprintf("%.2f", n), ".00")
}
