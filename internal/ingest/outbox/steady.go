package outbox

import (
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Nearly all of a site's traffic is probes that repeat the one before. These cost less.
const (
	// wholeEvery is how often a repeated probe says all again, for a hub that has forgotten the site.
	wholeEvery = 6
	// maxUnacknowledged is the longest interval at which every second one asks for no acknowledgement.
	// A dead link is then noticed one interval later, which is still 10 s within the default silence limit.
	maxUnacknowledged = 10 * time.Second
)

// streak counts the equal probes that have gone out one after another, each at once and without trouble.
type streak struct {
	result events.Probe
	length int
}

// next returns a batch as it is to be sent, and whether it must be acknowledged.
func (s *streak) next(batch []events.AgentPayload) (_ []events.AgentPayload, acknowledge bool) {
	p, ok := batch[0].(*events.Probe)
	if !ok || len(batch) > 1 || p.AgeMs > 0 || p.SpanMs > 0 {
		*s = streak{}
		return batch, true
	}
	result := *p
	if result.Origin = (events.Origin{}); result != s.result {
		*s = streak{result: result}
	}
	n := s.length
	if s.length++; n%wholeEvery != 0 {
		p = abridge(*p)
	}
	return []events.AgentPayload{p}, n%2 == 0
}

// hasTimeToSpare reports whether a dead link may be noticed one interval late. In a NATS cluster it may
// not: to find a server that works can take an election and several tries.
func (s *sender) hasTimeToSpare() bool {
	return s.link.Send != nil && s.cfg.Interval <= maxUnacknowledged && !s.clustered()
}

// abridge leaves out what the fold remembers, or takes for granted.
func abridge(p events.Probe) *events.Probe {
	if p.Version, p.Agent = "", ""; p.Status == events.True && p.Reason == events.ReasonReady {
		p.Reason = ""
	}
	return &p
}
