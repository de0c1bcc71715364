package grace

import "time"

// firstListing is how long a first listing lasts when no sync brackets it.
const firstListing = 5 * time.Second

// Listing tells what a cluster's first listing of a kind found from what has happened since. The
// former may have been broken for weeks, so it gets no grace.
type Listing struct {
	// Began is the time of the first member, unless a sync had ended before it.
	Began time.Time
	// Synced says that a sync of the kind has ended.
	Synced bool
}

// Includes is told of each new member, and reports whether it belongs to the first listing.
func (l *Listing) Includes(now time.Time, syncing bool) bool {
	if l.Began.IsZero() && !l.Synced {
		l.Began = now
	}
	return syncing && !l.Synced || now.Sub(l.Began).Abs() <= firstListing
}
