// Package alerts keeps Alertmanager in step with a shard's current state.
//
// It acts on state and never on events, so reading an event twice, a rebuild and a resync change
// nothing. It stores nothing either: what was firing before a restart, it learns from Alertmanager.
package alerts

import (
	"maps"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// The values of the label alertname.
const (
	NotReady  = "FleetClusterNotReady"
	Silent    = "FleetClusterSilent"
	Unhealthy = "FleetClusterUnhealthy"
	Flapping  = "FleetClusterFlapping"
	Disrupted = "FleetGroupDisrupted"
)

// The values of the label severity.
const (
	critical = "critical"
	warning  = "warning"
)

var kinds = map[string]struct{ severity, summary string }{
	NotReady:  {critical, "is not ready"},
	Silent:    {critical, "is silent"},
	Unhealthy: {warning, "is unhealthy"},
	Flapping:  {warning, "is flapping"},
	Disrupted: {critical, "is disrupted"},
}

const (
	// holdFor is how long a lack of news must last: a minute, and the second that transition times drop.
	holdFor = 61 * time.Second
	// groupDelay is the longest that a group's conditions follow a change of one of its members.
	groupDelay = 2 * time.Second
)

// Moment is all that alerts are decided from.
type Moment struct {
	// Fleet holds every event up to Now, which is log time.
	Fleet *query.Fleet
	Now   time.Time
	// GapEnd is when the hub's last gap ended, or zero.
	GapEnd time.Time
}

// lasted reports whether the hub has been listening for d since t.
func (m Moment) lasted(t time.Time, d time.Duration) bool {
	return m.Now.Sub(query.Later(t, m.GapEnd)) >= d
}

// alert is an alert of Alertmanager's API v2.
type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL"`
	// CauseGone is when its cause was first seen to have ended, or zero.
	CauseGone time.Time `json:"-"`
}

// subject is the cluster or the group that an alert is about. Each has one alert at most.
type subject struct{ cluster, group string }

func (a alert) name() string     { return a.Labels["alertname"] }
func (a alert) subject() subject { return subject{a.Labels["cluster"], a.Labels["group"]} }

// id is equal for two alerts if Alertmanager takes them for the same one.
func (a alert) id() string { return labels.Set(a.Labels).String() }

// rules turn one shard's state into alerts that link to pages under base.
type rules struct{ shard, base string }

// firing returns the alerts that hold at a moment, given those that held before it.
func (r rules) firing(m Moment, before map[subject]alert) map[subject]alert {
	now := map[subject]alert{}
	disrupted := m.Fleet.Disrupted()
	for _, g := range disrupted {
		now[subject{group: g.Group}] = r.groupAlert(g, before[subject{group: g.Group}])
	}
	for c := range m.Fleet.Clusters() {
		about := subject{cluster: c.Name}
		name, why := fault(c)
		if name == "" {
			continue
		}
		last, fired := before[about]
		switch {
		case last.name() == name:
			now[about] = r.clusterAlert(c, name, why, last.blame().keep(blameOf(m.Fleet, c, name), c, m.Now))
		case !tooEarly(m, c, name, disrupted):
			now[about] = r.clusterAlert(c, name, why, blameOf(m.Fleet, c, name))
		case fired && c.Silent():
			now[about] = last // no news is not good news
		}
	}
	return now
}

// fault names what is wrong with a cluster, if anything, and the condition that says so. Flapping
// comes first, as it stays put while the others come and go.
func fault(c *query.Cluster) (string, events.Condition) {
	switch {
	case c.Phase == query.Maintenance, c.Phase == query.Healthy, c.NeverProbed(), c.Ack != nil && c.Ack.NewCause == "":
		return "", events.Condition{}
	case c.Is(events.ConditionFlapping):
		return Flapping, c.Condition(events.ConditionFlapping)
	case c.Phase == query.Silent:
		return Silent, c.Why()
	case !c.Is(events.ConditionReady):
		return NotReady, c.Condition(events.ConditionReady)
	case c.Ack != nil:
		return Unhealthy, unacknowledged(c)
	}
	return Unhealthy, c.Why()
}

// tooEarly reports whether a new alert would blame a cluster for what may be a lost link.
func tooEarly(m Moment, c *query.Cluster, name string, disrupted []query.Group) bool {
	ready, healthy := c.Condition(events.ConditionReady), c.Condition(events.ConditionHealthy)
	switch {
	case c.Silent():
		return !m.lasted(ready.LastTransitionTime, holdFor) || !m.lasted(c.Time, groupDelay) ||
			slices.ContainsFunc(disrupted, func(g query.Group) bool { return g.Has(c) })
	case name == Unhealthy && healthy.Status == events.Unknown: // as on a return, until expired checks are sent again
		return !m.lasted(ready.LastTransitionTime, holdFor) || !m.lasted(healthy.LastTransitionTime, holdFor)
	}
	return false
}

func (r rules) clusterAlert(c *query.Cluster, name string, why events.Condition, b blame) alert {
	return r.alert(name, subject{cluster: c.Name}, c.Labels, why, b, "/clusters/"+c.Name)
}

// groupAlert has the labels that the selector gives every member, so that it is routed like theirs.
func (r rules) groupAlert(g query.Group, last alert) alert {
	b := blame{severity: critical, cause: query.CauseSilent, kind: query.CauseSilent}
	if last.name() == Disrupted {
		b = last.blame()
	}
	common, err := labels.ConvertSelectorToLabelsMap(g.Selector)
	if err != nil {
		common = nil
	}
	return r.alert(Disrupted, subject{group: g.Group}, query.LabelsOf(common), g.Condition(events.ConditionDisrupted), b, "/?selector="+url.QueryEscape(g.Selector))
}

func (r rules) alert(name string, about subject, own query.Labels, why events.Condition, b blame, page string) alert {
	set := map[string]string{
		"alertname": name, "severity": b.severity, "shard": r.shard, "cluster": about.cluster, "group": about.group, labelCause: b.cause, labelKind: b.kind,
	}
	own.AddTo(set, "")
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" }) // as Alertmanager does
	return alert{
		Labels: set, StartsAt: why.LastTransitionTime, GeneratorURL: r.base + page, CauseGone: b.gone,
		Annotations: map[string]string{
			"summary": about.cluster + about.group + " " + kinds[name].summary, "reason": why.Reason, "description": why.Message,
		},
	}
}
