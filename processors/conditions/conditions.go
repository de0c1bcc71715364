// Package conditions keeps a list of Kubernetes-style conditions and their transition times.
// It reads no clock: the time is an argument.
package conditions

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fleetstream/fleetstream/events"
)

// Set writes c over the condition of its type, or else appends it, and returns the list. Like
// append, it may change the list that it is given. LastTransitionTime becomes now, in whole
// seconds and UTC, unless the status is the same as before.
func Set(list []events.Condition, c events.Condition, now time.Time) []events.Condition {
	c.LastTransitionTime = now.UTC().Truncate(time.Second)
	i := index(list, c.Type)
	if i < 0 {
		return append(list, c)
	}
	if list[i].Status == c.Status {
		c.LastTransitionTime = list[i].LastTransitionTime
	}
	list[i] = c
	return list
}

// Get returns the condition of that type.
func Get(list []events.Condition, conditionType string) (events.Condition, bool) {
	if i := index(list, conditionType); i >= 0 {
		return list[i], true
	}
	return events.Condition{}, false
}

// Remove deletes the condition of that type in place, and returns the shortened list.
func Remove(list []events.Condition, conditionType string) []events.Condition {
	return slices.DeleteFunc(list, func(c events.Condition) bool { return c.Type == conditionType })
}

// Replace returns a new list that holds the conditions of next, sorted by type, with the transition
// times that Set would give them over previous. It also reports whether that differs from previous.
func Replace(previous, next []events.Condition, now time.Time) (list []events.Condition, changed bool) {
	list = make([]events.Condition, len(next))
	for i, c := range next {
		c.LastTransitionTime = now.UTC().Truncate(time.Second)
		if old, ok := Get(previous, c.Type); ok && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		list[i] = c
	}
	slices.SortFunc(list, func(a, b events.Condition) int { return strings.Compare(a.Type, b.Type) })
	return list, !slices.Equal(previous, list)
}

// IsTrue reports whether the condition of that type is True, whatever generation it observed.
func IsTrue(list []events.Condition, conditionType string) bool {
	c, _ := Get(list, conditionType)
	return c.Status == events.True
}

// IsTrueAt reports whether the condition of that type is True and observed exactly that generation.
func IsTrueAt(list []events.Condition, conditionType string, generation int64) bool {
	c, _ := Get(list, conditionType)
	return c.Status == events.True && c.ObservedGeneration == generation
}

func index(list []events.Condition, conditionType string) int {
	for i := range list {
		if list[i].Type == conditionType {
			return i
		}
	}
	return -1
}

const maxText = 1024

// CleanReason returns reason if Kubernetes accepts it in a condition, and else "Unspecified".
func CleanReason(reason string) string {
	if reason == "" || len(reason) > maxText {
		return events.ReasonUnspecified
	}
	for i := range len(reason) {
		switch b := reason[i]; {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z':
		case i > 0 && ('0' <= b && b <= '9' || b == '_'):
		case i > 0 && i < len(reason)-1 && (b == ',' || b == ':'):
		default:
			return events.ReasonUnspecified
		}
	}
	return reason
}

// CleanMessage cuts message to 1 KiB, on a character boundary.
func CleanMessage(message string) string {
	if len(message) <= maxText {
		return message
	}
	end := maxText
	for end > 0 && !utf8.RuneStart(message[end]) {
		end--
	}
	return strings.Clone(message[:end]) // lets go of the rest
}
