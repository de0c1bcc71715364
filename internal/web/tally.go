package web

import "github.com/fleetstream/fleetstream/internal/query"

// tally counts clusters by phase.
type tally [query.Absent]int

// Total returns the number of clusters.
func (t tally) Total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

type count struct {
	Phase query.Phase
	N     int
}

// Counts lists every phase, the worst first.
func (t tally) Counts() []count {
	counts := make([]count, len(t))
	for s, n := range t {
		counts[s] = count{query.Phase(s), n}
	}
	return counts
}

// Troubled returns the number of clusters that are neither healthy nor in maintenance.
func (t tally) Troubled() int { return t.Total() - t[query.Healthy] - t[query.Maintenance] }

// scaled shares out a number of tiles, which must be well above the number of states. A state with any
// cluster gets a tile, so that one failure in 100,000 shows.
func (t tally) scaled(tiles int) (shares tally) {
	total, largest := t.Total(), 0
	for s, n := range t {
		if n > 0 {
			shares[s] = max(1, (n*tiles+total/2)/total)
		}
		if n > t[largest] {
			largest = s
		}
	}
	shares[largest] += tiles - shares.Total()
	return shares
}
