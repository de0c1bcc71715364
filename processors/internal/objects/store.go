// Package objects judges a cluster's objects, and keeps the conditions that come from inside the
// cluster: one <Kind>Ready for each kind, and the site's own checks.
package objects

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/internal/agenda"
)

const (
	maxObjects = 20_000
	maxTypes   = 64
	// standingTypes counts Ready, Healthy, Flapping and Maintenance.
	standingTypes = 4
)

// Store holds one cluster's objects and checks. The zero Store is empty and ready to use. After
// changing objects, call Settle before anything else.
type Store struct {
	kinds  []*kind // by name
	checks []Check // by name
}

func keyOf(o *events.Object) Key { return Key{o.Namespace, o.Name, o.Group} }

func (s *Store) findKind(name string) (int, bool) {
	return slices.BinarySearchFunc(s.kinds, name, func(k *kind, name string) int { return cmp.Compare(k.name, name) })
}

// Admit returns an error if putting o would take the cluster past a limit. The store may be nil.
func (s *Store) Admit(o *events.Object) error {
	if s == nil || o.Deleted {
		return nil
	}
	i, known := s.findKind(o.Kind)
	if known && s.kinds[i].objects[keyOf(o)] != nil {
		return nil
	}
	count := 0
	for _, k := range s.kinds {
		count += len(k.objects)
	}
	if count >= maxObjects {
		return &events.FieldError{Field: "name", Problem: fmt.Sprintf("is over the limit of %d objects for a cluster", maxObjects)}
	}
	return s.admitType("kind", o.Kind+events.ConditionReady)
}

func (s *Store) admitType(field, conditionType string) error {
	if _, isCheck := s.findCheck(conditionType); isCheck || s.isKindType(conditionType) {
		return nil
	}
	if standingTypes+len(s.AppendConditions(nil)) >= maxTypes {
		return &events.FieldError{Field: field, Problem: fmt.Sprintf("is over the limit of %d condition types for a cluster", maxTypes)}
	}
	return nil
}

func (s *Store) isKindType(conditionType string) bool {
	return slices.ContainsFunc(s.kinds, func(k *kind) bool { return k.Type == conditionType })
}

// Put replaces an object. It returns the object if its generation, revision or verdict is new.
func (s *Store) Put(entry *events.Object, policies events.Kinds, seq uint64) (changed []*Object) {
	i, known := s.findKind(entry.Kind)
	if !known {
		s.kinds = slices.Insert(s.kinds, i, newKind(entry.Kind, KindState{Type: entry.Kind + events.ConditionReady, Policy: policies[entry.Kind]}))
	}
	k := s.kinds[i]
	o := &Object{Kind: k.name, Key: keyOf(entry), Generation: max(entry.Generation, 0), Revision: entry.Revision, Conditions: clean(entry.Conditions), Written: seq}
	o.Verdict = o.judge(&k.Policy)
	old := k.objects[o.Key]
	if old != nil && old.Generation == o.Generation && old.Revision == o.Revision && old.Verdict == o.Verdict {
		*old = *o
		return nil
	}
	if old != nil {
		k.remove(old)
	}
	k.insert(o)
	return []*Object{o}
}

// Delete removes an object, and returns it if it was known.
func (s *Store) Delete(entry *events.Object) (deleted []*Object) {
	if i, known := s.findKind(entry.Kind); known {
		if o := s.kinds[i].objects[keyOf(entry)]; o != nil {
			s.kinds[i].remove(o)
			return []*Object{o}
		}
	}
	return nil
}

// Sweep removes and returns the objects of a kind, or of all if it is "", that were last written
// before a log sequence.
func (s *Store) Sweep(kindName string, before uint64) (deleted []*Object) {
	for _, k := range s.kinds {
		if kindName != "" && k.name != kindName {
			continue
		}
		for _, o := range k.sorted() {
			if o.Written < before {
				k.remove(o)
				deleted = append(deleted, o)
			}
		}
	}
	return deleted
}

// Follows reports whether every kind was judged by these policies.
func (s *Store) Follows(policies events.Kinds) bool {
	return !slices.ContainsFunc(s.kinds, func(k *kind) bool { return !reflect.DeepEqual(k.Policy, policies[k.name]) })
}

// Follow judges each kind whose policy differs again, and returns the objects whose verdict changed.
func (s *Store) Follow(policies events.Kinds) (changed []*Object) {
	for _, k := range s.kinds {
		if !reflect.DeepEqual(k.Policy, policies[k.name]) {
			changed = append(changed, k.rejudge(policies[k.name])...)
		}
	}
	return changed
}

// Settle brings each <Kind>Ready up to date, or starts its grace.
func (s *Store) Settle(now time.Time) {
	s.kinds = slices.DeleteFunc(s.kinds, func(k *kind) bool { return len(k.objects) == 0 })
	for _, k := range s.kinds {
		if k.changed {
			k.settle(now)
		}
	}
}

// Due is when the first grace or ttl runs out, or zero.
func (s *Store) Due() (due time.Time) {
	for _, k := range s.kinds {
		due = agenda.Earliest(due, k.due())
	}
	for i := range s.checks {
		due = agenda.Earliest(due, s.checks[i].Due())
	}
	return due
}

// Expire ends each grace and ttl that is due.
func (s *Store) Expire(now time.Time) {
	reached := func(due time.Time) bool { return !due.IsZero() && !due.After(now) }
	for _, k := range s.kinds {
		if reached(k.due()) {
			k.show()
		}
	}
	for i := range s.checks {
		if c := &s.checks[i]; reached(c.Due()) {
			c.expire()
		}
	}
}

// Restart gives each running grace and ttl its whole length again.
func (s *Store) Restart(now time.Time) {
	for _, k := range s.kinds {
		if !k.Held.IsZero() {
			k.Held = now
		}
	}
	for i := range s.checks {
		s.checks[i].Since = now
	}
}

// AppendConditions appends each <Kind>Ready, and each check that none of them hides.
func (s *Store) AppendConditions(list []events.Condition) []events.Condition {
	for _, k := range s.kinds {
		list = append(list, k.Shown.as(k.Type))
	}
	for _, c := range s.checks {
		if !s.isKindType(c.Name) {
			list = append(list, c.Verdict.as(c.Name))
		}
	}
	return list
}

// Objects returns every object, by kind, namespace, name and group.
func (s *Store) Objects() (list []*Object) {
	for _, k := range s.kinds {
		list = append(list, k.sorted()...)
	}
	return list
}

// Grace describes the grace of one kind.
type Grace struct {
	Kind, Type string
	Length     time.Duration
	// Due is when Pending will show, or zero if nothing is held back.
	Due     time.Time
	Pending Verdict
}

// Graces describes each kind's grace, by kind.
func (s *Store) Graces() (list []Grace) {
	for _, k := range s.kinds {
		list = append(list, Grace{Kind: k.name, Type: k.Type, Length: k.grace(), Due: k.due(), Pending: k.aggregate()})
	}
	return list
}

// Saved is a store as plain data, in a fixed order. It shares memory with the store.
type Saved struct {
	Kinds  []SavedKind
	Checks []Check
}

// SavedKind is one kind of a Saved.
type SavedKind struct {
	State   KindState
	Objects []*Object
}

// Save returns all that Load needs.
func (s *Store) Save() *Saved {
	saved := &Saved{Checks: s.checks}
	for _, k := range s.kinds {
		saved.Kinds = append(saved.Kinds, SavedKind{k.KindState, k.sorted()})
	}
	return saved
}

// Load returns a store that behaves as the one that was saved.
func Load(saved *Saved) (*Store, error) {
	s := &Store{checks: saved.Checks}
	for _, from := range saved.Kinds {
		if len(from.Objects) == 0 || slices.Contains(from.Objects, nil) {
			return nil, fmt.Errorf("load objects of %q: some are missing", from.State.Type)
		}
		k := newKind(from.Objects[0].Kind, from.State)
		for _, o := range from.Objects {
			o.Kind = k.name // one string for all
			k.insert(o)
		}
		k.changed = false
		s.kinds = append(s.kinds, k)
	}
	return s, nil
}
