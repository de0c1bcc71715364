package processors

import (
	"path"
	"slices"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/internal/ack"
	"github.com/fleetstream/fleetstream/processors/internal/grace"
)

func (f *Fold) acknowledge(p *events.Ack) (err error) {
	c := f.find(p.Cluster)
	if c == nil {
		return &events.FieldError{Field: "cluster", Problem: "is not known"}
	}
	var given *events.Acknowledgement
	if !p.Deleted {
		if given, err = ack.New(p, c.causes, f.at.Time); err != nil {
			return err
		}
	}
	f.preserve(c)
	c.Ack, c.unannounced = given, c.unannounced || given != c.Ack
	f.settle(c)
	return nil
}

// reviewAck ends an acknowledgement that is over, or notes a cause that it does not cover.
func (f *Fold) reviewAck(c *cluster) {
	if c.Ack == nil {
		return
	}
	if next := ack.Review(c.Ack, c.causes, f.at.Time); next != c.Ack {
		c.Ack, c.unannounced = next, true
	}
}

// causes yields all that counts against the cluster. Flapping stands for whatever Ready does meanwhile.
func (c *cluster) causes(yield func(string) bool) {
	inputs, first := c.healthInputs(), ""
	switch {
	case !c.Silence.Probed():
		first = events.CauseNeverProbed
	case c.Flapping.Flapping:
		first = events.CauseFlapping
	case c.Silence.Silent():
		first = events.CauseSilent
	case inputs[0].Status != events.True:
		first = events.CauseNotReady
	}
	if first != "" && !yield(first) || !c.Silence.Probed() || c.Silence.Silent() {
		return
	}
	for _, condition := range inputs[2:] {
		if negative := slices.Contains(events.NegativeConditions(), condition.Type); condition.Status != events.Unknown && negative == (condition.Status == events.False) {
			continue
		}
		for _, cause := range c.behind(condition.Type) {
			if !yield(cause) {
				return
			}
		}
	}
}

// behind names the objects or services that a failing condition shows, or else the check that it is.
func (c *cluster) behind(conditionType string) (causes []string) {
	for kind, t := range c.trackers {
		if kind+events.ConditionReady != conditionType {
			continue
		}
		if kind == endpointsKind {
			kind = "Service"
		}
		for _, r := range slices.DeleteFunc(t.Records(), func(r *grace.Record) bool { return !r.Shown }) {
			causes = append(causes, path.Join(kind, r.Key.Namespace)+"/"+r.Key.Name)
		}
	}
	if causes == nil {
		return []string{conditionType}
	}
	return causes
}
