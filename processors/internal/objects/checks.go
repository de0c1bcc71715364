package objects

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
	"github.com/fleetstream/fleetstream/processors/internal/grace"
)

// Check is a site's own condition.
type Check struct {
	Name    string
	Verdict grace.Verdict
	// TTL is zero if the check cannot expire, or has.
	TTL time.Duration
	// Since is when the TTL began to run.
	Since time.Time
}

// Due is when the check expires, or zero.
func (c *Check) Due() time.Time {
	if c.TTL == 0 {
		return time.Time{}
	}
	return c.Since.Add(c.TTL.Truncate(time.Millisecond))
}

func (c *Check) expire() {
	c.Verdict = grace.Verdict{Status: events.Unknown, Reason: events.ReasonExpired, Message: "not written again within " + c.TTL.String()}
	c.TTL = 0
}

// AdmitCheck returns an error if putting c would take the cluster past a limit. The store may be nil.
func (s *Store) AdmitCheck(c *events.Check) error {
	if s == nil || c.Deleted {
		return nil
	}
	return s.admitType("name", c.Name)
}

// PutCheck writes or deletes a check.
func (s *Store) PutCheck(c *events.Check, now time.Time) {
	i, found := s.findCheck(c.Name)
	if found {
		s.Checks = slices.Delete(s.Checks, i, i+1)
	}
	if !c.Deleted {
		verdict := grace.Verdict{Status: c.Status, Reason: conditions.CleanReason(c.Reason), Message: conditions.CleanMessage(c.Message)}
		s.Checks = slices.Insert(s.Checks, i, Check{Name: c.Name, Verdict: verdict, TTL: time.Duration(c.TTL), Since: now})
	}
}

func (s *Store) findCheck(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Checks, name, func(c Check, name string) int { return cmp.Compare(c.Name, name) })
}
