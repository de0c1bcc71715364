package roster

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
)

// A bucket that has lost records looks like one that never had them. So each hub keeps a witness
// beside it: a file of the members' subjects, each with the time of its newest record.

func readWitness(cfg Config) map[string]time.Time {
	var seen map[string]time.Time
	data, err := os.ReadFile(cfg.Witness)
	if err == nil {
		err = json.Unmarshal(data, &seen)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		cfg.Log.Warn().Err(err).Str("file", cfg.Witness).Msg("cannot tell whether the roster has lost records")
	}
	if seen == nil {
		return map[string]time.Time{}
	}
	return seen
}

// witness needs the lock.
func (r *Roster) witness(subject string, next Member) {
	switch {
	case !next.stored.After(r.seen[subject]):
		return
	case next.Key != "" || next.damaged:
		r.seen[subject] = next.stored
	default:
		delete(r.seen, subject)
	}
	r.unsaved = true
}

func (r *Roster) saveWitness() {
	if !r.unsaved { // only this goroutine changes it, or seen
		return
	}
	data, err := json.Marshal(r.seen)
	var draft auth.Draft
	if err == nil {
		draft, err = auth.NewDraft(r.cfg.Witness)
	}
	if err == nil {
		err = draft.Commit(data)
	}
	r.unsaved = err != nil // a full disk has its own message
}

// Lost lists the members, as ROLE/NAME, whose newest record is missing from the bucket or damaged.
func (r *Roster) Lost() (names []string) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for subject := range r.seen {
		if r.lost(subject) {
			role, token, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
			names = append(names, role+"/"+events.ClusterName(token))
		}
	}
	slices.Sort(names)
	return names
}

// IsLost reports whether Lost lists a member.
func (r *Roster) IsLost(role auth.Role, name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.lost(prefix + keyOf(role, name))
}

// lost needs the lock.
func (r *Roster) lost(subject string) bool {
	held := r.members[subject]
	return held.damaged || held.stored.Before(r.seen[subject])
}

// Len counts the members whose credentials are good.
func (r *Roster) Len() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.good)
}
