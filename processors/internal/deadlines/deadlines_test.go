package deadlines

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAgendaAgreesWithAPlainList(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var a Queue[int]
	slots, due := make([]Slot[int], 50), make([]time.Time, 50)
	for range 20_000 {
		i := r.IntN(len(slots))
		slots[i].Owner, due[i] = i, time.Time{}
		if at := r.Int64N(12); at > 0 {
			due[i] = time.UnixMilli(at)
		}
		a.Set(&slots[i], due[i])
		if r.IntN(20) > 0 {
			continue
		}
		var first time.Time
		for _, at := range due {
			first = Earliest(first, at)
		}
		var want []int
		for owner, at := range due {
			if !at.IsZero() && at.Equal(first) {
				want, due[owner] = append(want, owner), time.Time{}
			}
		}
		if next, got := a.Next(), slices.Sorted(slices.Values(a.Take())); !next.Equal(first) || !slices.Equal(got, want) {
			t.Fatalf("got %v at %v, want %v at %v", got, next, want, first)
		}
	}
}
