package query

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// Changed words what a change event did, without its author.
func Changed(e *events.ChangeEvent) string {
	what := string(e.Kind) + " " + e.Name
	entry, _ := events.DecodePayload(e.Kind, []byte(e.Entry)) // one that was left out is worded without
	switch p := entry.(type) {
	case *events.Credential:
		return p.Role + " " + p.Name + " " + p.Action
	case *events.Register:
		return "cluster " + e.Name + " registered"
	case *events.Ack:
		if p.Deleted {
			return "acknowledgement of " + e.Name + " ended"
		}
		return strings.TrimSuffix("cluster "+e.Name+" acknowledged for "+p.For.String()+": "+p.Reason, ": ")
	case *events.Remove:
		return "cluster " + e.Name + " removed"
	case *events.Label:
		return strings.Join(append([]string{"cluster", e.Name, "labelled"}, labelChanges(p)...), " ")
	}
	switch {
	case e.Deleted && e.Entry == "":
		return what + " expired"
	case e.Deleted:
		return what + " deleted"
	case e.Previous != "":
		return what + " replaced"
	}
	return what + " set"
}

func labelChanges(p *events.Label) (words []string) {
	if p.Replace {
		words = append(words, "afresh")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Set)) {
		words = append(words, key+"="+p.Set[key])
	}
	for _, key := range p.Unset {
		words = append(words, key+"-")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Annotations)) {
		if p.Annotations[key] == "" {
			key += "-"
		}
		words = append(words, "annotation:"+key)
	}
	return words
}

// Undo takes the policies or the windows that are held, by name, back through some events, newest
// first. It returns the time of the last reset among them, before which changes may be missing.
func Undo(held map[string]events.Payload, kind events.EntryType, since []events.Event) (reset time.Time, _ error) {
	for _, e := range since {
		if e.Head().Type == events.TypeReset {
			reset = Later(reset, e.Head().Time)
		}
		change, ok := e.(*events.ChangeEvent)
		if !ok || change.Kind != kind {
			continue
		}
		before, err := change.Before()
		if err != nil {
			return reset, err
		}
		if delete(held, change.Name); before != nil {
			held[change.Name] = before
		}
	}
	return reset, nil
}
