package objects

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/conditions"
)

// Check is a site's own condition.
type Check struct {
	Name    string
	Verdict Verdict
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
	c.Verdict = Verdict{events.Unknown, events.ReasonExpired, "not written again within " + c.TTL.String()}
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
		s.checks = slices.Delete(s.checks, i, i+1)
	}
	if !c.Deleted {
		verdict := Verdict{c.Status, conditions.CleanReason(c.Reason), conditions.CleanMessage(c.Message)}
		s.checks = slices.Insert(s.checks, i, Check{Name: c.Name, Verdict: verdict, TTL: time.Duration(c.TTL), Since: now})
	}
}

// Checks returns the checks by name, hidden ones included. The list is the store's own.
func (s *Store) Checks() []Check { return s.checks }

func (s *Store) findCheck(name string) (int, bool) {
	return slices.BinarySearchFunc(s.checks, name, func(c Check, name string) int { return cmp.Compare(c.Name, name) })
}
