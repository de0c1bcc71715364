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

// Reported tells whether any requests are known. A Node by itself does not have them.
func (c capacity) Reported() bool { return len(c.Requested) > 0 }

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

// inUnits writes an amount plainly, and in a unit in which it is not 0 unless it is nothing.
func inUnits(name string, n float64) string {
	if name != "memory" && !strings.HasSuffix(name, "storage") && !strings.HasPrefix(name, "hugepages-") {
		return strings.TrimSuffix(strings.TrimRight(english.Sprintf("%.3f", n), "0"), ".")
	}
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := float64(int(1) << (30 - 10*i)); n >= size {
			return english.Sprintf("%.1f %s", n/size, unit)
		}
	}
	return english.Sprintf("%.0f B", n)
}
