package web

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

var english = message.NewPrinter(language.English)

// formats all return plain text or numbers, so the templates escape everything.
var formats = template.FuncMap{
	"number": func(n int) string { return english.Sprint(n) },
	"counted": func(n int, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return english.Sprintf("%d %s", n, noun)
	},
	"between": func(from, to time.Time) string { return length(to.Sub(from)) },
	"lasting": lasting, "changed": query.Changed,
	"text":   func(data []byte) string { return strings.TrimSpace(string(data)) },
	"length": length, "percent": percent, "tone": tone, "conditionTone": conditionTone,
}

// undirected replaces the characters that turn the direction of the text after them.
func undirected(r rune) rune {
	if '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069' {
		return unicode.ReplacementChar
	}
	return r
}

// length writes a duration in its two largest units.
func length(d time.Duration) string { return lasting(availability.Millis(max(0, d.Milliseconds()))) }

// lasting is length for the times of a whole fleet added up, which may also be overdrawn.
func lasting(ms availability.Millis) string {
	switch s := int64(ms / 1000); {
	case ms < 0:
		return "−" + lasting(-ms)
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh %dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd %dh", s/86400, s/3600%24)
	}
}

// percent rounds down, so that 100% means no failure at all.
func percent(share float64) string { return fmt.Sprint(math.Floor(share*1e5+1e-9)/1000, "%") }

// tone returns the phase in whose colour and sign a status is drawn.
func tone(status events.Status) query.Phase {
	switch status {
	case events.True:
		return query.Healthy
	case events.False:
		return query.NotReady
	}
	return query.Unknown
}

// negative lists the conditions of a cluster that are good when False.
var negative = append(events.NegativeConditions(), events.ConditionFlapping)

// conditionTone is tone for a cluster's conditions.
func conditionTone(c events.Condition) query.Phase {
	raised := query.Unhealthy
	switch {
	case c.Type == events.ConditionMaintenance:
		raised = query.Maintenance
	case !slices.Contains(negative, c.Type):
		return tone(c.Status)
	}
	switch c.Status {
	case events.True:
		return raised
	case events.False:
		return query.Healthy
	}
	return query.Unknown
}
