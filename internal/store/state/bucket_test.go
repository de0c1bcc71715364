package state

import (
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

func TestKeysKeepObjectsApart(t *testing.T) {
	seen := map[string]string{}
	for _, name := range []string{"a.b", "a=b", "a_b", "a_5fb", "a b", "a*", "a>", "é", "_"} {
		key := BucketKey(query.KeyOf(&events.ObjectEvent{Header: events.Header{Type: events.TypeObject, Cluster: "c"}, Kind: "K", Name: name}))
		if other, taken := seen[key]; taken {
			t.Errorf("%q and %q share the key %s", name, other, key)
		}
		seen[key] = name
	}
	if name := seen["cluster.c.object.K._.a=b._"]; name != "a.b" {
		t.Errorf("the documented key holds %q", name)
	}
}
