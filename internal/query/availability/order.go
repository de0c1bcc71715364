package availability

import (
	"cmp"
	"slices"
)

// WorstFirst orders rows by availability. Those for which no time counts come last.
func WorstFirst(rows []Row) {
	unmeasured := new(2.0)
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Compare(*cmp.Or(a.Availability, unmeasured), *cmp.Or(b.Availability, unmeasured))
	})
}
