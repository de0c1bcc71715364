// Package ack keeps the faults of one cluster that an operator knows of.
package ack

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// maxCauses keeps a health event within one message.
const maxCauses = 256

// New acknowledges the causes that a cluster has now.
func New(p *events.Ack, causes iter.Seq[string], now time.Time) (*events.Acknowledgement, error) {
	known := slices.Compact(slices.Sorted(causes))
	switch {
	case len(known) == 0:
		return nil, &events.FieldError{Field: "cluster", Problem: "has no fault to acknowledge"}
	case len(known) > maxCauses:
		return nil, &events.FieldError{Field: "cluster", Problem: fmt.Sprintf("has %d faults, over the limit of %d for an ack", len(known), maxCauses)}
	}
	return &events.Acknowledgement{Until: now.Add(time.Duration(p.For)).Truncate(time.Millisecond), Reason: p.Reason, Causes: known}, nil
}

// Review returns what an acknowledgement has become: nil once it is over, a copy if its new cause
// is another, and else itself. Events share it, so it never changes.
func Review(a *events.Acknowledgement, causes iter.Seq[string], now time.Time) *events.Acknowledgement {
	if !now.Before(a.Until) {
		return nil
	}
	next := *a
	next.NewCause = ""
	for cause := range causes {
		if _, known := slices.BinarySearch(a.Causes, cause); !known {
			next.NewCause = cause
			break
		}
	}
	if next.NewCause == a.NewCause {
		return a
	}
	return &next
}
