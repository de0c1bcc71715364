package endpoints

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/fleetstream/fleetstream/events"
)

// totals is what a service knows of its union without a pass over it.
type totals struct {
	backends events.Backends
	targets  map[events.TargetRef]events.Backends // each counts that target's endpoints
	digest   digest
}

// count adds a canonical endpoint (n = 1) or takes it away (n = -1). Nil is ignored.
func (t *totals) count(e *events.Endpoint, n int) {
	if e == nil {
		return
	}
	t.digest.add(e, n)
	c := e.Conditions
	own := events.Backends{Total: 1, Ready: oneIf(*c.Ready), Serving: oneIf(*c.Serving), Terminating: oneIf(*c.Terminating)}
	if e.TargetRef == nil {
		t.backends = plus(t.backends, own, n)
		return
	}
	if t.targets == nil {
		t.targets = map[events.TargetRef]events.Backends{}
	}
	before := t.targets[*e.TargetRef]
	after := plus(before, own, n)
	t.backends = plus(plus(t.backends, asOne(before), -1), asOne(after), +1)
	if after.Total == 0 {
		delete(t.targets, *e.TargetRef)
	} else {
		t.targets[*e.TargetRef] = after
	}
}

func plus(a, b events.Backends, times int) events.Backends {
	return events.Backends{
		Total: a.Total + times*b.Total, Ready: a.Ready + times*b.Ready,
		Serving: a.Serving + times*b.Serving, Terminating: a.Terminating + times*b.Terminating,
	}
}

// asOne turns the counts of one target's endpoints into that target's share of the backends.
func asOne(b events.Backends) events.Backends {
	return events.Backends{Total: min(b.Total, 1), Ready: min(b.Ready, 1), Serving: min(b.Serving, 1), Terminating: min(b.Terminating, 1)}
}

func oneIf(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

// Digest returns the hash that an endpoints event carries for a service that holds these endpoints,
// in any order. A subscriber that applies deltas can check its copy with it.
func Digest(list []events.Endpoint) string {
	var d digest
	for i := range list {
		d.add(&list[i], 1)
	}
	return d.String()
}

// digest sums the hashes of endpoints, so that order does not matter and one can be taken out again.
type digest struct{ hi, lo uint64 }

func (d digest) String() string { return fmt.Sprintf("%016x%016x", d.hi, d.lo) }

func (d *digest) add(e *events.Endpoint, times int) {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 512), Identify(*e).Hash())
	c, t := e.Conditions, targetOf(e)
	for _, flag := range [...]bool{
		valueOr(c.Ready, true), valueOr(c.Serving, true), valueOr(c.Terminating, false), t.set, e.NodeName != nil, e.Zone != nil,
	} {
		data = append(data, byte(oneIf(flag)))
	}
	for _, text := range [...]*string{e.NodeName, e.Zone, &t.ref.APIVersion, &t.ref.Kind, &t.ref.Namespace, &t.ref.Name, &t.ref.UID, &t.ref.FieldPath} {
		if text != nil {
			data = appendText(data, *text)
		}
	}
	for _, p := range e.Ports {
		data = binary.AppendVarint(appendText(appendText(appendText(data, p.Name), p.Protocol), p.AppProtocol), int64(p.Port))
	}
	sum := xxh3.Hash128(data)
	d.hi += uint64(times) * sum.Hi
	d.lo += uint64(times) * sum.Lo
}
