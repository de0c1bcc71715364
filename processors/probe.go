package processors

import (
	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
	"github.com/fleetstream/fleetstream/processors/internal/silence"
	"github.com/fleetstream/fleetstream/processors/readiness"
)

// lastProbe returns the strings that the cluster's next probe will most likely repeat.
func (c *cluster) lastProbe() events.Probe {
	p := events.Probe{Status: c.Observed.Status, Reason: c.Observed.Reason, Message: c.Observed.Message, Version: c.Version}
	if len(c.Sources) > 0 {
		p.Source = c.Sources[0].Source
	}
	return p
}

// applyProbe returns the probe's backfill, if it gives one, and whether the cluster's health may have changed.
func (f *Fold) applyProbe(c *cluster, p *events.Probe) (details []events.Event, stirred bool) {
	seen := observation(p)
	late := silence.Late(p, c.settings.SilenceLimit.Value)
	if late || p.SpanMs > 0 {
		from, to := silence.Span(p, f.at.Time)
		details = append(details, &events.BackfillEvent{
			Header: events.Header{Type: events.TypeBackfill},
			From:   from, To: to, Status: seen.Status, Reason: seen.Reason, Message: seen.Message,
		})
	}
	if late {
		return details, false
	}
	if p.Version != "" && p.Version != c.Version { // an API server that is down tells no version
		c.Version, c.unannounced = p.Version, true
	}
	return details, f.observe(c, seen)
}

func observation(p *events.Probe) readiness.Observation {
	seen := readiness.Observation{Status: p.Status, Message: conditions.CleanMessage(p.Message)}
	switch {
	case p.Reason != "":
		seen.Reason = conditions.CleanReason(p.Reason)
	case p.Status == events.True:
		seen.Reason = events.ReasonReady
	default:
		seen.Reason = events.ReasonNotReady
	}
	return seen
}

// observe records a fresh probe, and reports whether Ready or Flapping may have changed.
func (f *Fold) observe(c *cluster, seen readiness.Observation) bool {
	probed := c.Silence.Probed()
	differs := probed && seen.Status != c.Observed.Status
	if differs {
		c.Flapping.Change(f.at.Time)
	}
	before := c.Readiness.Current
	c.Observed, c.Probed = seen, f.mark()
	if differs || before.Status == "" {
		c.Run = c.Probed
	}
	c.Silence.Hear(f.at.Time)
	after := c.Readiness.Observe(f.at.Time, seen, c.thresholds())
	if after.Status != before.Status {
		c.Began = c.Run
	}
	// A first probe brings a taint even if it repeats the condition that stood before it.
	c.unannounced = c.unannounced || !probed
	return differs || after != before
}
