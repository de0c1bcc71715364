package query

import (
	"iter"
	"slices"
	"time"

	"github.com/tidwall/btree"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
)

// Cluster is a cluster's health in little memory. Once it is in a Fleet it never changes.
type Cluster struct {
	Shard, Name, Version string
	Labels               Labels
	Conditions
	Phase Phase
	// Ack is nil unless an acknowledgement lasts.
	Ack *events.Acknowledgement
	// Since is when the phase began, and Time that of the latest event.
	Since, Time time.Time
}

// ClusterOf returns the cluster that a health event describes.
func ClusterOf(shard string, e *events.HealthEvent) *Cluster {
	c := Cluster{Shard: shard, Name: e.Cluster, Version: e.Version, Labels: LabelsOf(e.Labels), Phase: Absent, Ack: e.Ack, Time: e.Time}
	return c.With(e.Conditions).setBack(e.Time)
}

// With returns a copy that has later conditions.
func (c Cluster) With(conditions Conditions) *Cluster {
	if phase, _ := conditions.Decide(); phase != c.Phase {
		c.Phase, c.Since = phase, conditions.began()
	}
	c.Conditions = conditions
	return &c
}

// setBack returns a copy in which no time lies after to.
func (c Cluster) setBack(to time.Time) *Cluster {
	c.Since, c.Time, c.Conditions = Earlier(c.Since, to), Earlier(c.Time, to), slices.Clone(c.Conditions)
	for i, condition := range c.Conditions {
		c.Conditions[i].LastTransitionTime = Earlier(condition.LastTransitionTime, to)
	}
	return &c
}

// Group is the latest event of a group. It never changes.
type Group struct {
	*events.GroupEvent
	Shard    string
	selector labels.Selector
}

// Has reports whether a cluster is a member.
func (g Group) Has(c *Cluster) bool { return c.Shard == g.Shard && g.selector.Matches(&c.Labels) }

// Fleet is the clusters and groups of a shard.
type Fleet struct {
	Shard string
	// Cursor and Epoch are those of the last event applied.
	Cursor events.Cursor
	Epoch  uint64

	clusters *btree.Map[string, *Cluster]
	groups   *btree.Map[string, Group]
	// serving names the clusters that have a ready node.
	serving *btree.Set[string]
	strings interner
}

// NewFleet returns an empty fleet.
func NewFleet(shard string) *Fleet {
	return &Fleet{
		Shard: shard, clusters: new(btree.Map[string, *Cluster]), groups: new(btree.Map[string, Group]), serving: new(btree.Set[string]), strings: interner{},
	}
}

// Snapshot returns a copy that any goroutine may read while f changes. It copies no cluster.
func (f *Fleet) Snapshot() *Fleet {
	return &Fleet{Shard: f.Shard, Cursor: f.Cursor, Epoch: f.Epoch, clusters: f.clusters.Copy(), groups: f.groups.Copy(), serving: f.serving.Copy()}
}

// Cluster looks up a cluster.
func (f *Fleet) Cluster(name string) (*Cluster, bool) { return f.clusters.Get(name) }

// Clusters yields every cluster, by name.
func (f *Fleet) Clusters() iter.Seq[*Cluster] {
	return func(yield func(*Cluster) bool) {
		f.clusters.Scan(func(_ string, c *Cluster) bool { return yield(c) })
	}
}

// NoReadyNode reports whether all of a cluster's nodes are down. One under pressure is at fault, but still ready.
func (f *Fleet) NoReadyNode(c *Cluster) bool {
	failing, total := Tally(c.Condition(CauseNode + events.ConditionReady).Message)
	return total > 0 && failing == total && !c.Silent() && !f.serving.Contains(c.Name)
}

// Group looks up a group.
func (f *Fleet) Group(name string) (Group, bool) { return f.groups.Get(name) }

// Groups returns every group, by name.
func (f *Fleet) Groups() []Group { return f.groups.Values() }

// Disrupted returns the groups in which mass silence holds, or did a short while ago.
func (f *Fleet) Disrupted() []Group {
	return slices.DeleteFunc(f.Groups(), func(g Group) bool { return !Conditions(g.Conditions).Is(events.ConditionDisrupted) })
}

// Apply takes in a batch.
func (f *Fleet) Apply(batch events.Batch) {
	if batch.Reset {
		*f = *NewFleet(f.Shard)
	}
	for _, e := range batch.Events {
		for _, change := range Reduce(e) {
			f.change(e, change)
		}
		f.Epoch = e.Head().Epoch
	}
	if batch.Reset && !batch.Time.IsZero() { // whole state holds no gap to say that the clock was set back
		f.setBack(batch.Time)
	}
	f.Cursor = batch.Cursor
}

func (f *Fleet) change(e events.Event, change Change) {
	health, _ := e.(*events.HealthEvent)
	group, _ := e.(*events.GroupEvent)
	capacity, _ := e.(*events.CapacityEvent)
	switch {
	case change.Op == SetBack:
		f.setBack(change.To)
	case change.Op == DeleteCluster:
		f.clusters.Delete(health.Cluster)
		f.serving.Delete(health.Cluster)
	case capacity != nil && capacity.ReadyNodes == 0:
		f.serving.Delete(capacity.Cluster)
	case capacity != nil:
		f.serving.Insert(capacity.Cluster)
	case health != nil:
		f.Put(ClusterOf(f.Shard, health))
	case group != nil && change.Op == Delete:
		f.groups.Delete(group.Group)
	case group != nil:
		selector, err := labels.Parse(group.Selector)
		if err != nil { // the fold has checked it, so this is a later release's syntax
			selector = labels.Nothing()
		}
		f.groups.Set(group.Group, Group{group, f.Shard, selector})
	}
}

// Put takes over a cluster. If the fleet holds it already, that tells when its phase began.
func (f *Fleet) Put(c *Cluster) {
	f.strings.share(c)
	before, _ := f.clusters.Set(c.Name, c)
	c.Follow(before)
}

// Follow dates the phase of a new cluster by the one that it replaces, which may be nil.
func (c *Cluster) Follow(before *Cluster) {
	switch {
	case before == nil:
	case before.Phase == c.Phase:
		c.Since = before.Since
	default:
		c.Since = c.Time.Truncate(time.Second)
	}
}

func (f *Fleet) setBack(to time.Time) {
	for _, c := range f.clusters.Values() {
		if c.Time.After(to) {
			f.clusters.Set(c.Name, c.setBack(to))
		}
	}
}

// interner lets clusters share the strings that most of them repeat.
type interner map[string]string

func (in interner) share(c *Cluster) {
	const most = 8192
	if len(in) >= most {
		clear(in) // the common ones are soon back
	}
	texts := []*string{&c.Version}
	for i := range c.Labels {
		texts = append(texts, &c.Labels[i].Key, &c.Labels[i].Value)
	}
	for i := range c.Conditions {
		condition := &c.Conditions[i]
		texts = append(texts, &condition.Type, (*string)(&condition.Status), &condition.Reason, &condition.Message)
	}
	for _, text := range texts {
		if _, known := in[*text]; !known {
			in[*text] = *text
		}
		*text = in[*text]
	}
}
