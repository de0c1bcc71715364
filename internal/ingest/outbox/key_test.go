package outbox

import (
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func TestEveryTypeThatASiteSendsHasAKeyOfItsOwn(t *testing.T) {
	types := map[Key]events.EntryType{}
	for _, entryType := range events.EntryTypes() {
		p := entryType.New()
		if sync, ok := p.(*events.Sync); ok {
			sync.Of, sync.Phase = events.EntryNode, events.SyncBegin
		}
		key, known := tryKeyOf(p)
		if _, sent := p.(events.AgentPayload); known != sent {
			t.Errorf("%s: a site sends it: %t; it has a key: %t", entryType, sent, known)
		}
		if other, taken := types[key]; known && (taken || key == Key{}) {
			t.Errorf("%s has the key %+v, which is empty or that of %q", entryType, key, other)
		}
		types[key] = entryType
	}
}

func tryKeyOf(p events.Payload) (_ Key, known bool) {
	defer func() { known = recover() == nil }()
	return KeyOf(p), true
}
