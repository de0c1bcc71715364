package batch

import (
	"errors"
	"reflect"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func TestWireFormat(t *testing.T) {
	const wire = "\x01\x05probe\x02{}\x04node\x01x"
	entries := []Entry{{events.EntryProbe, []byte("{}")}, {events.EntryNode, []byte("x")}}
	if data, n := Pack(entries); string(data) != wire || n != 2 {
		t.Errorf("packed %d as %q", n, data)
	}
	if got, err := Unpack([]byte(wire)); err != nil || !reflect.DeepEqual(got, entries) {
		t.Errorf("unpacked %v (error: %v)", got, err)
	}
	if _, err := Unpack([]byte("\x02" + wire[1:])); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestLargestEntryTravelsAlone(t *testing.T) {
	large := Entry{events.EntryEndpoints, make([]byte, events.MaxEntryBytes)}
	if _, n := Pack([]Entry{large, large}); n != 1 {
		t.Errorf("packed %d", n)
	}
}

func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{"", "\x01", "\x01\x05pro", "\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x01\x05probe\x02{}", "\x01" + string(make([]byte, 2002))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, err := Unpack(data); err == nil && (len(entries) == 0 || len(entries) > MaxEntries) {
			t.Errorf("unpacked %d entries", len(entries))
		}
	})
}
