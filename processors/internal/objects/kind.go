package objects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
)

// defaultGrace lets a routine rollout pass unnoticed. Nodes get none.
const defaultGrace = 5 * time.Minute

// Key names an object within its kind.
type Key struct{ Namespace, Name, Group string }

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name), cmp.Compare(k.Group, other.Group))
}

// Object is what is known of one object.
type Object struct {
	Kind       string
	Key        Key
	Generation int64
	Revision   string
	// Conditions are kept so that a change of policy can judge the object again.
	Conditions []events.ObjectCondition
	Verdict    Verdict
	// Written is the log sequence of its last entry.
	Written uint64
}

// KindState is what cannot be rebuilt from the objects of a kind.
type KindState struct {
	// Type is the name of the kind's condition.
	Type string
	// Policy is the one by which the objects were judged.
	Policy events.KindPolicy
	Shown  Verdict
	// Held is when the aggregate left True while Shown has not, or zero.
	Held time.Time
}

type kind struct {
	KindState
	name     string
	objects  map[Key]*Object
	ranked   *btree.BTreeG[*Object] // worst first
	notReady int
	changed  bool // since the last settle
}

func newKind(name string, state KindState) *kind {
	worse := func(a, b *Object) bool {
		return cmp.Or(cmp.Compare(rank(a.Verdict.Status), rank(b.Verdict.Status)), a.Key.compare(b.Key)) < 0
	}
	return &kind{KindState: state, name: name, objects: map[Key]*Object{}, ranked: btree.NewBTreeGOptions(worse, btree.Options{NoLocks: true})}
}

func rank(status events.Status) int {
	return slices.Index([]events.Status{events.False, events.Unknown, events.True}, status)
}

func (k *kind) insert(o *Object) {
	k.objects[o.Key] = o
	k.ranked.Set(o)
	k.tally(o, +1)
}

func (k *kind) remove(o *Object) {
	delete(k.objects, o.Key)
	k.ranked.Delete(o)
	k.tally(o, -1)
}

func (k *kind) tally(o *Object, n int) {
	k.changed = true
	if o.Verdict.Status != events.True {
		k.notReady += n
	}
}

func (k *kind) sorted() []*Object {
	return slices.SortedFunc(maps.Values(k.objects), func(a, b *Object) int { return a.Key.compare(b.Key) })
}

// rejudge applies another policy, and returns the objects whose verdict it changed.
func (k *kind) rejudge(policy events.KindPolicy) (changed []*Object) {
	k.Policy, k.changed = policy, true
	for _, o := range k.sorted() {
		if verdict := o.judge(&k.Policy); verdict != o.Verdict {
			k.remove(o)
			o.Verdict = verdict
			k.insert(o)
			changed = append(changed, o)
		}
	}
	return changed
}

// aggregate is the worst verdict, with a message that counts and names it. The kind has objects.
func (k *kind) aggregate() Verdict {
	worst, _ := k.ranked.Min()
	v, total := worst.Verdict, len(k.objects)
	if k.notReady == 0 {
		v.Message = fmt.Sprintf("%d of %d ready", total, total)
		return v
	}
	what := worst.Key.Name
	if worst.Key.Namespace != "" {
		what = worst.Key.Namespace + "/" + what
	}
	if v.Message != "" {
		what += ": " + v.Message
	}
	v.Message = conditions.CleanMessage(fmt.Sprintf("%d of %d not ready: %s", k.notReady, total, what))
	return v
}

func (k *kind) settle(now time.Time) {
	k.changed = false
	switch {
	case k.Shown.Status != events.True || k.notReady == 0 || k.grace() == 0:
		k.show()
	case k.Held.IsZero():
		k.Held = now
	}
}

func (k *kind) show() { k.Shown, k.Held = k.aggregate(), time.Time{} }

func (k *kind) grace() time.Duration {
	switch {
	case k.Policy.Grace != nil:
		return time.Duration(*k.Policy.Grace).Truncate(time.Millisecond)
	case k.name == "Node":
		return 0
	default:
		return defaultGrace
	}
}

func (k *kind) due() time.Time {
	if k.Held.IsZero() {
		return time.Time{}
	}
	return k.Held.Add(k.grace())
}
