package input

import (
	"encoding/json"
	"strings"

	"github.com/fleetstream/fleetstream/internal/ingest/kube"
)

// list passes on the items of a Kubernetes list as they are read. Only where the items have no
// kind, and the list gives its own after them, must they wait for its end.
type list struct {
	kube.Type
	waiting []document
	emit    func(document)
}

// openList returns nil unless head, which ends with an empty items field, has only a list's fields.
func openList(head []byte, emit func(document)) *list {
	var fields map[string]json.RawMessage
	l := &list{emit: emit}
	if json.Unmarshal(head, &fields) != nil || json.Unmarshal(head, &l.Type) != nil {
		return nil
	}
	for name := range fields {
		if name != "apiVersion" && name != "kind" && name != "metadata" && name != "items" {
			return nil
		}
	}
	return l
}

func (l *list) add(item document) {
	if len(l.waiting) > 0 || l.Kind == "" && lacksKind(item.json) {
		l.waiting = append(l.waiting, item)
		return
	}
	item.listed = itemType(l.Type)
	l.emit(item)
}

// close takes the whole list without its items.
func (l *list) close(rest document) {
	_ = json.Unmarshal(rest.json, &l.Type) // if it fails, each waiting item is refused for want of a kind
	for _, item := range l.waiting {
		item.listed = itemType(l.Type)
		l.emit(item)
	}
	if rest.err != nil {
		l.emit(rest)
	}
}

func lacksKind(item []byte) bool {
	var e envelope
	return json.Unmarshal(item, &e) == nil && e.Kind == nil && e.Metadata != nil
}

// itemType returns the type of a list's items: Node for a NodeList, and none for kubectl's List.
func itemType(list kube.Type) kube.Type {
	if list.Kind = strings.TrimSuffix(list.Kind, "List"); list.Kind == "" {
		return kube.Type{}
	}
	return list
}
