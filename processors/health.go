package processors

import (
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
	"github.com/fleetstream/fleetstream/processors/internal/objects"
	"github.com/fleetstream/fleetstream/processors/internal/senders"
	"github.com/fleetstream/fleetstream/processors/summary"
)

// healthMerging is how Healthy merges the other conditions.
var healthMerging = objects.Merging(append(events.NegativeConditions(), events.ConditionFlapping))

// settle ends every change to a cluster. It emits its health if that is new, and then the details,
// so that a subscriber hears of a cluster before it hears of anything in it.
func (f *Fold) settle(c *cluster, details ...events.Event) {
	if c.objects != nil {
		c.objects.Refresh()
	}
	c.recounted = false
	f.reviewAck(c)
	before := c.member()
	if list, changed := conditions.Replace(c.Shown, c.conditions(), f.at.Time); changed || c.unannounced {
		c.Shown, c.unannounced = list, false
		f.emit(events.TypeHealth, c.Name, c.health())
	}
	c.watched, c.silent = c.isWatched(), c.Silence.Silent()
	if after := c.member(); after != before {
		f.move(c.groups, before, after)
	}
	f.emitDetails(c, details)
	f.schedule(c)
}

// emitDetails emits events about a cluster. Each has its type set already.
func (f *Fold) emitDetails(c *cluster, details []events.Event) {
	for _, e := range details {
		f.emit(e.Head().Type, c.Name, e)
	}
}

// conditions returns the cluster's conditions, in no order and without times.
func (c *cluster) conditions() []events.Condition {
	list := c.healthInputs()
	healthy, _ := healthOf(list)
	return append(list, healthy, c.Maintenance.Condition())
}

// healthOf returns Healthy, and the input that gives it its reason. A node that is down comes
// before whatever else is wrong inside the cluster, and a service after it: one is the likely cause, the other a symptom.
func healthOf(inputs []events.Condition) (healthy, decider events.Condition) {
	if decider = inputs[0]; decider.Status != events.True {
		healthy = decider
		healthy.Type = events.ConditionHealthy
		return healthy, decider
	}
	healthy, _ = summary.Summarize(summary.Object{Conditions: inputs}, summary.Target{Type: events.ConditionHealthy}, healthMerging)
	if healthy.Status == events.True {
		return healthy, decider
	}
	decider, _ = summary.Decider(inputs, healthMerging)
	if node, ok := conditions.Get(inputs, "NodeReady"); ok && node.Status != events.True && decider.Type != events.ConditionFlapping {
		decider = node
	} else if decider.Type == events.ConditionEndpointsReady {
		if other, _ := summary.Decider(conditions.Remove(slices.Clone(inputs), decider.Type), healthMerging); other.Status == events.False {
			decider = other
		}
	}
	healthy.Reason, healthy.Message = decider.Reason, decider.Message
	return healthy, decider
}

// healthInputs returns the conditions that Healthy is made of, with Ready first.
func (c *cluster) healthInputs() []events.Condition {
	list := append(make([]events.Condition, 0, 4), c.ready(), c.Flapping.Condition())
	if c.objects != nil {
		list = c.objects.AppendConditions(list)
	}
	if ready := c.services.condition(); ready.Type != "" {
		list = join(list, ready)
	}
	if c.Senders.Several() {
		list = join(list, senders.Condition())
	}
	return list
}

// join adds a condition whose type a site may use too, for a check or a kind. Neither hides the other's fault.
func join(list []events.Condition, own events.Condition) []events.Condition {
	i := slices.IndexFunc(list, func(c events.Condition) bool { return c.Type == own.Type })
	if i < 0 {
		return append(list, own)
	}
	if own.Status != events.True {
		list[i] = own
	}
	return list
}

func (c *cluster) ready() events.Condition {
	ready := events.Condition{Type: events.ConditionReady, Status: events.Unknown}
	switch current := c.Readiness.Current; {
	case !c.Silence.Probed():
		ready.Reason, ready.Message = events.ReasonNeverUpdated, "no probe yet"
	case c.Silence.Silent():
		ready.Reason, ready.Message = events.ReasonSilent, "no probe for "+c.Silence.SilentFor
	default:
		ready.Status, ready.Reason, ready.Message = current.Status, current.Reason, current.Message
	}
	return ready
}

func (c *cluster) health() *events.HealthEvent {
	return &events.HealthEvent{Labels: c.Labels.Map(), Generation: c.Generation, Version: c.Version, Agent: c.Agent, Conditions: c.Shown, Taints: c.taints(), Ack: c.Ack}
}

// taints returns the spec's taints, and then the one that follows from Ready unless the spec has it.
func (c *cluster) taints() []events.Taint {
	taints := []events.Taint{}
	if c.Spec != nil {
		taints = append(taints, c.Spec.Taints...)
	}
	own := events.Taint{Key: events.TaintUnreachable, Effect: events.EffectNoSchedule}
	switch status := c.Readiness.Current.Status; {
	case status == events.True, !c.Silence.Probed():
		return taints
	case status == events.False:
		own.Key = events.TaintNotReady
	}
	if slices.ContainsFunc(taints, func(t events.Taint) bool { return t.Key == own.Key && t.Effect == own.Effect }) {
		return taints
	}
	return append(taints, own)
}
