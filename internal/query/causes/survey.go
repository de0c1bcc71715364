// Package causes turns a fleet's faults into a short list of causes, and finds what the clusters
// of each have in common.
package causes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// Survey gathers what causes are found from. Give it every event in order, or else each cluster,
// the items of its failing kinds, and then the objects that Shared names. Clusters alone give a
// coarser answer: one object of each kind, and no revisions. The zero Survey is ready to use.
type Survey struct {
	// Selection picks the clusters that are compared.
	query.Selection
	// Since, if set, keeps the faults that began then or later, also those that have ended.
	Since time.Time

	sites map[siteKey]*site
	order []*site
}

type siteKey struct{ shard, name string }

type site struct {
	// Cluster is nil once it is removed.
	*query.Cluster
	// items are its objects and services, and failing those at fault, by cause.
	items, failing map[itemKey]*item
	// began holds the faults that began at Survey.Since or later, by cause.
	began map[string]Member
}

// itemKey has the type of the condition that shows an item's fault, and the cause that it would be.
type itemKey struct{ condition, cause string }

type item struct {
	key                       query.Key
	revision, reason, message string
	// since is when it came to be at fault.
	since time.Time
}

// Put takes a cluster as it is now.
func (s *Survey) Put(c *query.Cluster) {
	key := siteKey{c.Shard, c.Name}
	at := s.sites[key]
	if at == nil {
		if at = new(site); s.sites == nil {
			s.sites = map[siteKey]*site{}
		}
		s.sites[key], s.order = at, append(s.order, at)
	}
	at.Cluster = c
	s.remember(at)
}

// Take takes an event. One about an item must follow its cluster.
func (s *Survey) Take(shard string, e events.Event) {
	at := s.sites[siteKey{shard, e.Head().Cluster}]
	health, isHealth := e.(*events.HealthEvent)
	switch {
	case isHealth && !health.Deleted:
		c := query.ClusterOf(shard, health)
		if at != nil {
			c.Follow(at.Cluster)
		}
		s.Put(c)
	case at == nil || at.Cluster == nil:
	case isHealth:
		*at = site{}
	default:
		at.take(e)
		s.remember(at)
	}
}

// AtFault reports whether an event leaves an object or a service at fault.
func AtFault(e events.Event) bool {
	switch e := e.(type) {
	case *events.ObjectEvent:
		return query.AtFault(e)
	case *events.EndpointsEvent:
		return query.NoBackend(e)
	}
	return false
}

func (at *site) take(e events.Event) {
	now := &item{key: query.KeyOf(e), since: e.Head().Time.Truncate(time.Second)}
	named, condition := now.key, now.key.Kind+events.ConditionReady
	switch e := e.(type) {
	case *events.ObjectEvent:
		now.revision, now.reason, now.message = query.Revision(e), e.Reason, e.Message
	case *events.EndpointsEvent:
		named.Kind, condition = query.KindService, events.ConditionEndpointsReady
		now.reason, now.message = events.ReasonNoReadyBackends, fmt.Sprintf("0 of %d backends ready", e.Backends.Total)
	default:
		return
	}
	if at.items == nil {
		at.items, at.failing = map[itemKey]*item{}, map[itemKey]*item{}
	}
	key := itemKey{condition: condition, cause: named.Path()}
	if before := at.failing[key]; before != nil {
		now.since = query.Earlier(before.since, now.since)
	}
	at.items[key] = now
	if delete(at.failing, key); AtFault(e) {
		at.failing[key] = now
	} else if query.Deleted(e) {
		delete(at.items, key)
	}
}

// faults returns what is wrong with the site now. An item counts only while its kind's condition
// shows a fault, so that a rollout within its grace is none.
func (at *site) faults() (list []Member) {
	if at.Phase == query.Healthy || at.Phase == query.Maintenance {
		return nil
	}
	for _, f := range at.Faults() {
		if f.Cause == query.CauseSilent {
			f.Since = at.Since
		}
		worst := at.member(f)
		list = append(list, worst)
		for key, other := range at.failing {
			if f.InItem() && key.condition == f.Condition && key.cause != worst.Cause {
				f.Cause, f.Reason, f.Message = key.cause, other.reason, other.message
				list = append(list, at.member(f))
			}
		}
	}
	// A Service can fail as an object and for want of backends.
	slices.SortStableFunc(list, func(a, b Member) int { return strings.Compare(a.Cause, b.Cause) })
	return slices.CompactFunc(list, func(a, b Member) bool { return a.Cause == b.Cause })
}

func (at *site) member(f query.Fault) Member {
	m := Member{Shard: at.Shard, Cluster: at.Name, Cause: f.Cause, Reason: f.Reason, Message: f.Message, Since: f.Since, kind: f.Kind, site: at}
	m.item = itemKey{condition: f.Condition, cause: f.Cause}
	if held := at.items[m.item]; held != nil {
		m.Revision = held.revision
	}
	// The condition has the age of its kind's first fault. One that keeps failing has the condition's.
	if held := at.failing[m.item]; held != nil && !query.KeepsFailing(f.Message) {
		m.Since, m.Message = query.Later(m.Since, held.since), held.message
	}
	return m
}

// remember notes the faults that began at Since or later, so that they are known once they end.
func (s *Survey) remember(at *site) {
	if s.Since.IsZero() {
		return
	}
	for _, m := range at.faults() {
		if m.Since.Before(s.Since.Truncate(time.Second)) {
			continue
		}
		if at.began == nil {
			at.began = map[string]Member{}
		}
		earlier, known := at.began[m.Cause]
		if known && at.failing[m.item] == nil && earlier.Revision != "" {
			m.Revision = earlier.Revision // the one that failed, and not the one that mended it
		}
		if known {
			m.Since = query.Earlier(m.Since, earlier.Since)
		}
		at.began[m.Cause] = m
	}
}

// members returns the site's part in the answer.
func (s *Survey) members(at *site) []Member {
	now := at.faults()
	if s.Since.IsZero() {
		return now
	}
	list := slices.Collect(maps.Values(at.began))
	for i, m := range list {
		list[i].Ended = !slices.ContainsFunc(now, func(still Member) bool { return still.Cause == m.Cause })
	}
	return list
}

// picked returns the sites that are compared.
func (s *Survey) picked() []*site {
	return slices.DeleteFunc(slices.Clone(s.order), func(at *site) bool {
		return at.Cluster == nil || !s.Picks(at.Name, &at.Labels) || at.Phase == query.Maintenance && len(at.began) == 0
	})
}

// Shared returns the objects that are a cause on several clusters, without a cluster in the key.
// Their revisions on the other clusters tell whether one revision is to blame.
func (s *Survey) Shared() (keys []query.Key) {
	seen := map[query.Key]int{}
	for _, at := range s.picked() {
		for _, m := range s.members(at) {
			if held := at.items[m.item]; held != nil && held.key.Type == events.TypeObject {
				key := held.key
				key.Cluster = ""
				if seen[key]++; seen[key] == 2 {
					keys = append(keys, key)
				}
			}
		}
	}
	slices.SortFunc(keys, func(a, b query.Key) int {
		return cmp.Or(cmp.Compare(a.Path(), b.Path()), cmp.Compare(a.APIGroup, b.APIGroup))
	})
	return keys
}
