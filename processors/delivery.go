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

// sources holds a cluster's latest sources, latest first.
type sources []source

// source is a sender, with the highest sequence applied from it.
type source struct {
	events.Origin
	// writes counts its entries other than probes, whether they were applied or rejected.
	writes uint64
}

// Received returns the highest sequence applied from one of a cluster's sources, and how many of its
// entries other than probes the fold has taken. A sender that was acknowledged more knows that some were lost.
func (f *Fold) Received(cluster, source string) (seq, writes uint64) {
	if c := f.find(cluster); c != nil {
		if i := c.Sources.find(source); i >= 0 {
			return c.Sources[i].SourceSeq, c.Sources[i].writes
		}
	}
	return 0, 0
}

// countWrite adds an entry that is no duplicate to the count of its source, if that is known.
func (f *Fold) countWrite(c *cluster, p events.AgentPayload) {
	if c == nil || p.EntryType() == events.EntryProbe {
		return
	}
	if i := c.Sources.find(p.Sender().Source); i >= 0 {
		f.preserve(c)
		c.Sources[i].writes++
	}
}

func (s sources) find(id string) int {
	return slices.IndexFunc(s, func(known source) bool { return known.Source == id })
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
	i, latest := s.find(o.Source), source{Origin: o}
	if i >= 0 {
		latest.writes = (*s)[i].writes
	} else {
		if len(*s) < maxSources {
			*s = append(*s, latest)
		}
		i = len(*s) - 1
	}
	copy((*s)[1:i+1], *s)
	(*s)[0] = latest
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
