package judge

import (
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

// summaries are the types of condition that speak for a whole object, the most telling first.
var summaries = []string{"Ready", "Available", "Healthy", "Succeeded", "Synced", "Reconciled", "Established", "Programmed", "Accepted"}

// summaryOf returns the condition that best speaks for an object of a kind, if it has one.
func summaryOf(list conditions, kind string) condition {
	for _, name := range summaries {
		for _, c := range [...]condition{list.get(name), list.get(kind + name)} {
			if c.Type != "" {
				return c
			}
		}
	}
	return condition{}
}

// readByPolarity reads conditions by the words of their types.
func readByPolarity(list conditions, kind string) verdict {
	summary := summaryOf(list, kind)
	found := []verdict{readSummary(summary, list)}
	for _, c := range list {
		if c != summary && c == list.get(c.Type) {
			found = append(found, readDetail(c, summary, list))
		}
	}
	return worst(found...)
}

func readSummary(c condition, list conditions) verdict {
	finished := c.Type != "Succeeded" && (list.isTrue("Succeeded") || list.isTrue("Complete") || list.isTrue("Completed"))
	reason := toneOf(c.Reason)
	if c.Status == events.False && (reason == resting || reason == good && finished) {
		return quoting(c, events.True)
	}
	return positive(c)
}

// readDetail reads a condition beside the summary. Where that is True, the controller has weighed
// its details, so only a failure, a part that is down or work under way counts against it.
func readDetail(c, summary condition, list conditions) verdict {
	vouched, t := summary.Status == events.True, toneOf(c.Type)
	switch {
	case t >= unmet && isWarning(c.Type) && vouched:
		return verdict{}
	case t >= unmet:
		return negative(c)
	case t == busy:
		return activity(c)
	case t == resting, isOffer(c.Type):
		return verdict{}
	case slices.Contains(summaries, c.Type):
		return readSummary(c, list)
	case c.Status == events.False && (toneOf(c.Reason) == bad || isPartDown(c)):
		return quoting(c, events.False)
	case vouched || t == neutral && !isParticiple(c.Type):
		return verdict{}
	}
	return readStep(c, t)
}

// readStep reads a positive condition of an object that has no True summary.
func readStep(c condition, t tone) verdict {
	switch {
	case c.Status == events.True && (t == neutral || oneOf(c.Type, "Created") || oneOf(c.Type, "Running") && oneOf(c.Reason, c.Type)):
		return verdict{} // Launched or Scheduled: a step on the way
	case c.Status != events.True && oneOf(c.Type, "Running", "Active", "Idle", "Complete", "Completed", "Finished"):
		return verdict{} // a run has not begun, or not ended
	}
	return positive(c)
}

func isWarning(conditionType string) bool {
	return mentions(conditionType, "warning", "warnings", "warn")
}

// isOffer reports whether a type tells what could be done, and not what is.
func isOffer(conditionType string) bool {
	return oneOf(conditionType, "Upgradeable", "Upgradable", "UpdateAvailable", "UpgradeAvailable", "UpdatesAvailable")
}

// isPartDown reports whether a False condition is of a part that should work, such as DatabaseReady.
func isPartDown(c condition) bool {
	return oneOf(last(wordsOf(c.Type)), "ready", "healthy") &&
		!mentions(c.Reason, "disabled", "enabled", "skipped", "required", "needed", "requested", "configured", "applicable", "unmanaged")
}

// isParticiple reports whether a type is like Scheduled, which is False until a step is taken.
// Modified and Deleted are alike in form, and are rather False when all is well.
func isParticiple(conditionType string) bool {
	word := last(wordsOf(conditionType))
	return strings.HasSuffix(word, "ed") && !oneOf(word,
		"modified", "disrupted", "preempted", "abandoned", "ignored", "fenced", "overridden", "changed", "deleted", "removed", "terminated", "disabled", "enabled", "deprecated", "limited", "throttled",
		"detected", "required", "needed", "managed", "allowed", "occurred", "reached", "skipped", "locked", "triggered")
}
