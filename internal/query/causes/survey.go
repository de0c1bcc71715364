// Package causes turns a fleet's faults into a short list of causes, and finds what the clusters
// of each have in common.
package causes

import (
	"cmp"
	"maps"
	"slices"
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
	// Now is the time of the answer. Take moves it to that of a later event.
	Now time.Time

	sites map[siteKey]*site
	order []*site
}

type siteKey struct{ shard, name string }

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
	if s.Now = query.Later(s.Now, e.Head().Time); at != nil && at.Cluster != nil {
		s.remember(at) // time alone can make a fault
	}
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
		at.take(e, !s.Since.IsZero() && !e.Head().Time.Before(s.Since))
		s.remember(at)
	}
}

// Recall takes an object as it was at Since. It lets a revision that worked, and was replaced
// since, speak against those on which it failed.
func (s *Survey) Recall(shard string, e *events.ObjectEvent) {
	if at := s.sites[siteKey{shard, e.Cluster}]; at != nil {
		if held := at.items[itemKey{e.Kind + events.ConditionReady, query.KeyOf(e).Path()}]; held != nil {
			held.had(query.Revision(e))
		}
	}
}

// remember notes the faults that began at Since or later, so that they are known once they end.
func (s *Survey) remember(at *site) {
	if s.Since.IsZero() {
		return
	}
	for _, m := range at.faults(s.Now) {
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
	now := at.faults(s.Now)
	if s.Since.IsZero() {
		return now
	}
	s.remember(at)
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
