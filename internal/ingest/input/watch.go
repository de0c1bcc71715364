package input

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// isWatchEvent reports whether a document is what kubectl get --watch --output-watch-events prints.
func (e *envelope) isWatchEvent() bool {
	return slices.Contains([]events.EntryType{"added", "modified", "deleted", "bookmark", "error"}, e.entryType()) && e.Metadata == nil
}

func (r *Reader) watchEvent(d document, e *envelope, lists int) []Item {
	var inner envelope
	switch {
	case e.entryType() == "bookmark":
		return nil
	case e.entryType() == "error":
		var status struct{ Message string }
		_ = json.Unmarshal(e.Object, &status) // the watch has failed, with a message or without
		return []Item{r.refuse(d, errors.New("the watch failed, so changes may be missing from here on: "+printable(status.Message)))}
	case json.Unmarshal(e.Object, &inner) != nil || !inner.isKubernetes():
		return []Item{r.refuse(d, &events.FieldError{Field: "object", Problem: "must be a Kubernetes object in a watch event"})}
	}
	if err := r.advance(e.Time); err != nil {
		return []Item{r.refuse(d, err)}
	}
	return r.items(document{line: d.line, json: e.Object, deleted: e.entryType() == "deleted"}, lists+1)
}
