package events

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

func nested(depth int) string {
	return "\x82\xa4name\xa1n\xa1x" + strings.Repeat("\x91", depth-1) + "\x01"
}

func nestedJSON(depth int) string {
	return `{"name":"n","x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func withCPU(quantity string) string { return `{"name":"n","allocatable":{"cpu":` + quantity + `}}` }

// hostileNodes are node payloads at and past the limits.
var hostileNodes = []struct{ name, data, want string }{
	{"empty", "", "payload: is empty"},
	{"text", "hello", "payload: is neither"},
	{"array", "\x90", "payload: is neither"},
	{"truncated", "\x81\xa4na", "payload: is truncated"},
	{"truncated length", "\xdf\x00", "payload: is truncated"},
	{"truncated JSON", `{"name":`, "payload: is not valid JSON"},
	{"over-declared map", "\xdf\xff\xff\xff\xff", "payload: is truncated"},
	{"over-declared array", "\x81\xa1x\xdd\xff\xff\xff\xff", "payload: is truncated"},
	{"over-declared string", "\x81\xa1x\xdb\xff\xff\xff\xff", "payload: is truncated"},
	{"over-declared extension", "\x81\xa1x\xc9\xff\xff\xff\xff\xff", "payload: is truncated"},
	{"trailing bytes", "\x80\x00", "payload: has bytes after its end"},
	{"unused code", "\x81\xa1x\xc1", "payload: is not valid msgpack"},
	{"number as a key", "\x81\x01\x01", "payload: has a key that is not a string"},
	{"at the nesting limit", nested(32), ""},
	{"at the nesting limit, JSON", nestedJSON(32), ""},
	{"brackets in a string", `{"name":"\"` + strings.Repeat("[", 40) + `"}`, ""},
	{"over-nested", nested(33), "payload: is over the nesting limit of 32"},
	{"over-nested JSON", nestedJSON(33), "payload: is over the nesting limit of 32"},
	{"nested throughout", nested(500_000), "payload: is over the nesting limit of 32"},
	{"too large", nested(8 << 20), "payload: is over the limit of 512 KiB"},
	{"tiny quantity", withCPU(`"1e-999999999"`), `allocatable.cpu: "1e-999999999" is over the limit of 30`},
	{"huge number", withCPU(`1E+99999999999999999999`), `allocatable.cpu: "1E+99999999999999999999" is over the limit of 30`},
	{"long quantity", withCPU(strings.Repeat("9", 1000)), "allocatable.cpu: is over the limit of 64 characters"},
}

func TestGuardRefusesInBoundedMemory(t *testing.T) {
	for _, c := range hostileNodes {
		data := []byte(c.data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := DecodePayload(EntryNode, data)
		runtime.ReadMemStats(&after)
		wantError(t, c.name, err, c.want)
		if used := after.TotalAlloc - before.TotalAlloc; used > 256<<10 {
			t.Errorf("%s: allocated %d bytes", c.name, used)
		}
	}
}

func TestAnExtensionDoesNotPassForAMap(t *testing.T) {
	// The library would read this extension's content as an empty map.
	const extension = "\xd4\x01\x80"
	for _, eventType := range EventTypes() {
		for _, field := range mapFields(reflect.TypeOf(eventType.New()), "") {
			data := must(msgpack.Marshal(map[string]any{"type": eventType, field: msgpack.RawMessage(extension)}))
			if _, err := DecodeEvent(data); !errors.Is(err, errBadCode) {
				t.Errorf("%s of %s: got %v", field, eventType, err)
			}
		}
	}
}

// mapFields returns the paths of all Go maps within a type.
func mapFields(t reflect.Type, path string) (found []string) {
	switch t.Kind() {
	case reflect.Map:
		return []string{strings.Trim(path, ".")}
	case reflect.Pointer, reflect.Slice:
		return mapFields(t.Elem(), path)
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() {
				found = append(found, mapFields(field.Type, path+"."+name)...)
			}
		}
	}
	return found
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for _, enc := range encodings {
		for _, p := range samplePayloads() {
			data := must(enc.EncodePayload(p))
			for n := range data {
				if _, err := DecodePayload(p.EntryType(), data[:n]); err == nil {
					t.Errorf("%s %s: accepted the first %d of %d bytes", enc, p.EntryType(), n, len(data))
				}
			}
		}
	}
}

func TestARepeatedProbeAllocatesNothing(t *testing.T) {
	data := must(Msgpack.EncodePayload(samplePayloads()[0]))
	var p Probe
	if allocs := testing.AllocsPerRun(100, func() { _ = p.Decode(data) }); allocs > 0 || p.SourceSeq != 300 {
		t.Errorf("%v allocations, read %+v", allocs, p)
	}
}

func seed(f *testing.F) {
	for _, enc := range encodings {
		for _, p := range samplePayloads() {
			f.Add(must(enc.EncodePayload(p)))
		}
		for _, e := range sampleEvents() {
			f.Add(must(enc.EncodeEvent(e)))
		}
	}
	for _, c := range hostileNodes {
		f.Add([]byte(c.data[:min(len(c.data), 200)]))
	}
}

// FuzzGuard holds that no bytes crash a decoder, that a refusal can be put in an event, and that
// what is accepted can be sent on.
func FuzzGuard(f *testing.F) {
	seed(f)
	f.Add([]byte("\x81\xa4time\xc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = DecodeEvent(data)
		for _, entry := range EntryTypes() {
			p, err := DecodePayload(entry, data)
			if err != nil {
				if _, ok := errors.AsType[*FieldError](err); !ok || !utf8.ValidString(err.Error()) {
					t.Fatalf("%s: refused with %#v", entry, err)
				}
				continue
			}
			for _, enc := range encodings {
				if _, err := DecodePayload(entry, must(enc.EncodePayload(p))); err != nil {
					t.Fatalf("%s: accepted, but not again as %s: %v", entry, enc, err)
				}
			}
		}
	})
}

// FuzzProbeDecode holds the fast path for probes to the general decoder.
func FuzzProbeDecode(f *testing.F) {
	seed(f)
	f.Add([]byte("\x82\xa6status\xa4true\xa6Status\xa5False"))
	f.Add([]byte("\x82\xa6status\xc3\xa9sourceSeq\xcf\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := *samplePayloads()[0].(*Probe)
		gotErr := got.Decode(data)
		want, wantErr := DecodePayload(EntryProbe, data)
		if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || wantErr == nil && got != *want.(*Probe) {
			t.Fatalf("Decode gave %+v, %v; DecodePayload gave %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
