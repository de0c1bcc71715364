package causes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// site is what a survey knows of one cluster.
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
	// earlier are the other revisions that it has had from Survey.Since on.
	earlier []string
	// unsure says that its verdict is Unknown, as in a rollout.
	unsure bool
	// since is when it came to be at fault.
	since time.Time
}

func (i *item) had(revisions ...string) {
	for _, revision := range revisions {
		if revision != i.revision && !slices.Contains(i.earlier, revision) {
			i.earlier = append(i.earlier, revision)
		}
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

func (at *site) take(e events.Event, inWindow bool) {
	now := &item{key: query.KeyOf(e), since: e.Head().Time.Truncate(time.Second)}
	named, condition := now.key, now.key.Kind+events.ConditionReady
	switch e := e.(type) {
	case *events.ObjectEvent:
		now.revision, now.reason, now.message, now.unsure = query.Revision(e), e.Reason, e.Message, e.Status == events.Unknown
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
	if before := at.items[key]; before != nil && inWindow {
		now.had(append(before.earlier, before.revision)...)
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
func (at *site) faults(now time.Time) (list []Member) {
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
			if f.InItem() && key.condition == f.Condition && key.cause != worst.Cause && !other.rollingOut(f, now) {
				f.Cause, f.Reason, f.Message = key.cause, other.reason, other.message
				list = append(list, at.member(f))
			}
		}
	}
	// A Service can fail as an object and for want of backends.
	slices.SortStableFunc(list, func(a, b Member) int { return strings.Compare(a.Cause, b.Cause) })
	return slices.CompactFunc(list, func(a, b Member) bool { return a.Cause == b.Cause })
}

// rollingOut tells a routine rollout beside another object's fault. No event says when the grace of
// a kind's second object runs out, so this takes the usual one.
func (i *item) rollingOut(shown query.Fault, now time.Time) bool {
	const usualGrace = 5 * time.Minute
	return i.unsure && i.since.After(shown.Since) && now.Sub(i.since) < usualGrace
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
