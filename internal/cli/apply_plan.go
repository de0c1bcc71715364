package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/processors/conditions"
	"github.com/fleetstream/fleetstream/processors/mutation"
)

// declaredKey names something that a file can declare.
type declaredKey struct{ kind, name string }

func (k declaredKey) String() string { return k.kind + " " + k.name }

func keyOf(p events.Payload) (_ declaredKey, declarable bool) {
	switch p := p.(type) {
	case *events.Policy:
		return declaredKey{"policy", p.Name}, true
	case *events.Group:
		return declaredKey{"group", p.Name}, true
	case *events.Maintenance:
		return declaredKey{"maintenance", p.Name}, true
	case *events.Register:
		return declaredKey{"cluster", p.Cluster}, true
	case *events.Label:
		return declaredKey{"cluster", p.Cluster}, true
	}
	return declaredKey{}, false
}

// holdings is what the hub holds: all settings, and the clusters that the files name.
type holdings map[declaredKey]events.Payload

func (run *applying) held(ctx context.Context, wanted []declared) (holdings, error) {
	c, err := run.client()
	if err != nil {
		return nil, err
	}
	held := holdings{}
	err = errors.Join(holdAll(ctx, c, held, control.GetPolicies), holdAll(ctx, c, held, control.GetGroups), holdAll(ctx, c, held, control.GetWindows))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range wanted {
		if key, _ := keyOf(d.entry); key.kind == "cluster" {
			names = append(names, key.name)
		}
	}
	for left := names; len(left) > 0; {
		reply, err := ask(ctx, c, control.GetRegistrations, left[:min(len(left), 1000)])
		if err != nil {
			return nil, err
		}
		left = left[reply.Answered:]
		for _, r := range reply.Found {
			held[declaredKey{"cluster", r.Cluster}] = &r
		}
	}
	return held, refuseStrays(ctx, c, slices.DeleteFunc(names, func(name string) bool { return held[declaredKey{"cluster", name}] != nil }))
}

func holdAll[T any, P interface {
	*T
	events.Payload
}](ctx context.Context, c *client.Client, held holdings, call control.List[T]) error {
	list, err := call.Ask(ctx, c.JetStream().Conn(), c.Shard())
	for i := range list {
		key, _ := keyOf(P(&list[i]))
		held[key] = P(&list[i])
	}
	return err
}

// refuseStrays refuses to create clusters that live in another shard.
func refuseStrays(ctx context.Context, c *client.Client, created []string) error {
	if len(created) == 0 {
		return nil
	}
	homes, err := homesElsewhere(ctx, c, "")
	for _, name := range created {
		if home, ok := homes[name]; ok {
			return fmt.Errorf("cluster %s lives in shard %s, so nothing was applied", name, home)
		}
	}
	return err
}

// step is one entry to send, with the state before and after it. Either is nil where there is none.
type step struct {
	key                  declaredKey
	before, after, entry events.Payload
}

func (s step) verb() string {
	switch {
	case s.before == nil:
		return "created"
	case s.after == nil:
		return "deleted"
	}
	return "changed"
}

// plan returns the steps from what is held to what is wanted. Pruning comes last, so that a renamed window leaves no gap.
func plan(wanted []declared, held holdings, prune bool) (steps []step) {
	left, now := maps.Clone(held), time.Now()
	for _, d := range wanted {
		key, _ := keyOf(d.entry)
		delete(left, key)
		d.entry.(events.OperatorPayload).Signature().By = "" // whoever applies is the author
		if s := stepTo(key, d.entry, held[key], now); !sameJSON(s.before, s.after) {
			steps = append(steps, s)
		}
	}
	if !prune {
		return steps
	}
	byName := func(a, b declaredKey) int { return cmp.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(left), byName) {
		steps = append(steps, step{key: key, before: left[key], entry: deletion(key)})
	}
	return steps
}

func deletion(key declaredKey) events.Payload {
	switch events.EntryType(key.kind) {
	case events.EntryPolicy:
		return &events.Policy{Name: key.name, Deleted: true}
	case events.EntryGroup:
		return &events.Group{Name: key.name, Deleted: true}
	}
	return &events.Maintenance{Name: key.name, Deleted: true}
}

func stepTo(key declaredKey, want, before events.Payload, now time.Time) step {
	s := step{key, before, want, want}
	switch want := want.(type) {
	case *events.Policy:
		if want.Deleted {
			s.after = nil
		}
	case *events.Group:
		if want.Deleted {
			s.after = nil
		}
	case *events.Maintenance:
		held, _ := before.(*events.Maintenance)
		// The hub forgets a window that is over, and must not be told of it again each time.
		if want.Deleted || held == nil && want.End != nil && want.End.Before(now) {
			s.after = nil
		} else {
			settleWindow(want, held)
		}
	default:
		held, _ := before.(*events.Register)
		s.after, s.entry = clusterStep(key.name, want, held, now)
	}
	return s
}

// settleWindow spells a window as the hub will keep it. One that names no start keeps that which it has.
func settleWindow(w, held *events.Maintenance) {
	w.Reason = conditions.CleanMessage(w.Reason)
	if w.Start == nil && held != nil && (w.End == nil || w.End.After(held.Start.Time)) && !held.Start.After(time.Now()) {
		w.Start = held.Start
	}
	for _, t := range []*events.Time{w.Start, w.End} {
		if t != nil {
			t.Time = t.UTC().Truncate(time.Millisecond)
		}
	}
}

// clusterStep sends a label patch unless the spec changes, for an operator may write that.
func clusterStep(name string, want events.Payload, held *events.Register, now time.Time) (after *events.Register, entry events.Payload) {
	held = cmp.Or(held, &events.Register{})
	after = &events.Register{Cluster: name, Labels: held.Labels, Annotations: held.Annotations, Spec: held.Spec}
	switch want := want.(type) {
	case *events.Label:
		after.Labels = want.Apply(held.Labels)
		if want.Annotations != nil {
			after.Annotations = want.Annotate(nil)
		}
	case *events.Register:
		after.Labels, after.Annotations, after.Spec = want.Labels, want.Annotations, settleSpec(want, held, now)
		if !sameJSON(after.Spec, held.Spec) || slices.Contains(slices.Collect(maps.Values(want.Annotations)), "") {
			return after, want
		}
	}
	patch := &events.Label{Cluster: name}
	patch.Set, patch.Unset = difference(held.Labels, after.Labels)
	var gone []string
	patch.Annotations, gone = difference(held.Annotations, after.Annotations)
	for _, key := range gone {
		patch.Annotations[key] = ""
	}
	return after, patch
}

// difference returns just what changes from one map to another, which is what the audit trail then tells.
func difference(from, to map[string]string) (set map[string]string, gone []string) {
	set = map[string]string{}
	for key, value := range to {
		if old, ok := from[key]; !ok || old != value {
			set[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, ok := to[key]; !ok {
			gone = append(gone, key)
		}
	}
	return set, gone
}

// settleSpec spells a spec as the hub will report it.
func settleSpec(want, held *events.Register, now time.Time) events.ClusterSpec {
	spec, _ := mutation.Update(want.Cluster, want.Spec, held.Spec, now) // the reader has checked it
	if sameJSON(spec.ResourceModels, mutation.DefaultModels()) {
		spec.ResourceModels = nil
	}
	return spec
}

func sameJSON[T any](a, b T) bool {
	x, _ := json.Marshal(a) // both were decoded from entries
	y, _ := json.Marshal(b)
	return bytes.Equal(x, y)
}
