package processors

import (
	"github.com/fleetstream/fleetstream/processors/endpoints"
	"github.com/fleetstream/fleetstream/processors/internal/snapshot"
)

// maxPacked is the most endpoints and slices of a service that is kept packed. A larger one stays open,
// so that a change costs in proportion to its slice.
const maxPacked = 64

// union is a service as the fold holds it between changes. Most are small and seldom change, and
// packed they take a seventh of the memory. The zero union is empty.
type union struct {
	packed snapshot.Packed
	opened *endpoints.Service
}

func unionOf(s *endpoints.Service) union {
	if s.Backends().Total+s.Slices() > maxPacked {
		return union{opened: s}
	}
	return union{packed: pack(s)}
}

func pack(s *endpoints.Service) snapshot.Packed { return snapshot.Pack(convert(s.Save(), saveSlice)) }

// open returns the service. After changing it, replace the union with unionOf.
func (u union) open() *endpoints.Service {
	if u.opened != nil {
		return u.opened
	}
	return endpoints.Load(convert(u.packed.Slices(), loadSlice))
}

func (u union) save() snapshot.Packed {
	if u.opened != nil {
		return pack(u.opened)
	}
	return u.packed
}
