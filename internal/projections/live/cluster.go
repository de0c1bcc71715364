package live

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
)

// Cluster is what the latest health event said of a cluster, less its taints. It never changes.
type Cluster struct {
	Name    string
	Version string
	Labels  Labels
	// Conditions are sorted by type.
	Conditions []events.Condition
	// Seq and Time are those of the event.
	Seq  uint64
	Time time.Time
}

// Condition returns the condition of that type, or the zero Condition.
func (c *Cluster) Condition(conditionType string) events.Condition {
	for i := range c.Conditions {
		if c.Conditions[i].Type == conditionType {
			return c.Conditions[i]
		}
	}
	return events.Condition{}
}

// Silent reports whether the cluster has probed, and then not for its silence limit.
func (c *Cluster) Silent() bool {
	ready := c.Condition(events.ConditionReady)
	return ready.Status == events.Unknown && ready.Reason == events.ReasonSilent
}

// Matches reports whether a selector picks the cluster.
func (c *Cluster) Matches(selector labels.Selector) bool { return selector.Matches(&c.Labels) }

// Group is the latest event of a group. It never changes.
type Group struct {
	*events.GroupEvent
	selector labels.Selector
}

// Has reports whether a cluster is a member.
func (g Group) Has(c *Cluster) bool { return c.Matches(g.selector) }

// Disrupted reports whether mass silence holds in the group, or did a short while ago.
func (g Group) Disrupted() bool { return g.Condition(events.ConditionDisrupted).Status == events.True }

func newGroup(e *events.GroupEvent) Group {
	selector, err := labels.Parse(e.Selector)
	if err != nil { // the fold has checked it, so this is a later release's syntax
		selector = labels.Nothing()
	}
	return Group{e, selector}
}

// Label is one label of a cluster.
type Label struct{ Key, Value string }

// Labels are sorted by key. They take a fraction of a map's memory.
type Labels []Label

// Lookup implements labels.Labels.
func (l Labels) Lookup(key string) (string, bool) {
	if i := slices.IndexFunc(l, func(label Label) bool { return label.Key == key }); i >= 0 {
		return l[i].Value, true
	}
	return "", false
}

// Has implements labels.Labels.
func (l Labels) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get implements labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// words lets clusters share the strings that most of them repeat.
type words map[string]string

func (w words) share(text string) string {
	const most = 8192
	if known, ok := w[text]; ok {
		return known
	}
	if len(w) == most {
		clear(w) // the common ones are soon back
	}
	w[text] = text
	return text
}

func (w words) cluster(e *events.HealthEvent) *Cluster {
	c := &Cluster{
		Name: e.Cluster, Version: w.share(e.Version), Seq: e.Seq, Time: e.Time,
		Labels: make(Labels, 0, len(e.Labels)), Conditions: slices.Clone(e.Conditions),
	}
	for key, value := range e.Labels {
		c.Labels = append(c.Labels, Label{w.share(key), w.share(value)})
	}
	slices.SortFunc(c.Labels, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	for i := range c.Conditions {
		cond := &c.Conditions[i]
		cond.Type, cond.Status = w.share(cond.Type), events.Status(w.share(string(cond.Status)))
		cond.Reason, cond.Message = w.share(cond.Reason), w.share(cond.Message)
	}
	return c
}
