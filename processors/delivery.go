package processors

import (
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

const (
	maxSources = 16
	// maxSyncs is twice what a cluster's kinds can need. Forgetting an older one is safe: its end
	// then deletes nothing.
	maxSyncs = 128
)

// sources holds the highest sequence applied from each of a cluster's latest sources, latest first.
type sources []events.Origin

func (s sources) find(source string) int {
	return slices.IndexFunc(s, func(known events.Origin) bool { return known.Source == source })
}

// applied reports whether an entry from this origin is a duplicate.
func (s sources) applied(o events.Origin) bool {
	i := s.find(o.Source)
	return i >= 0 && o.SourceSeq > 0 && o.SourceSeq <= s[i].SourceSeq
}

func (s *sources) record(o events.Origin) {
	if o.Source == "" || o.SourceSeq == 0 {
		return
	}
	i := s.find(o.Source)
	if i < 0 {
		if len(*s) < maxSources {
			*s = append(*s, o)
		}
		i = len(*s) - 1
	}
	copy((*s)[1:i+1], *s)
	(*s)[0] = o
}

// openSync is a listing that has begun and not ended.
type openSync struct {
	Of   events.EntryType
	Kind string
	// Began is the log sequence of its beginning.
	Began uint64
}

// syncs holds a cluster's open listings, oldest first.
type syncs []openSync

func (s *syncs) open(listing openSync) {
	if len(*s) == maxSyncs {
		*s = slices.Delete(*s, 0, 1)
	}
	*s = append(*s, listing)
}

// close ends the open listing of the same things, and returns when it began.
func (s *syncs) close(listing openSync) (began uint64, ok bool) {
	i := slices.IndexFunc(*s, func(open openSync) bool { return open.Of == listing.Of && open.Kind == listing.Kind })
	if i < 0 {
		return 0, false
	}
	began = (*s)[i].Began
	*s = slices.Delete(*s, i, i+1)
	return began, true
}

// covers reports whether an open listing includes things of that type and kind.
func (s syncs) covers(of events.EntryType, kind string) bool {
	return slices.ContainsFunc(s, func(open openSync) bool { return open.Of == of && (open.Kind == "" || open.Kind == kind) })
}
