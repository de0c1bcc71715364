package input

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

// checkFields refuses an unknown field in the entries that change how others are judged: a policy
// whose "selecter" was ignored would apply to the whole fleet.
func checkFields(t events.EntryType, text []byte) error {
	if t != events.EntryPolicy && t != events.EntryGroup && t != events.EntryMaintenance {
		return nil
	}
	return checkKnown(reflect.TypeOf(t.New()).Elem(), text, "")
}

// checkKnown looks through text, a value of type t at path. It leaves wrong types to the decoder.
func checkKnown(t reflect.Type, text []byte, path string) error {
	var given map[string]json.RawMessage
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map || json.Unmarshal(text, &given) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if path == "" && (strings.EqualFold(name, "type") || strings.EqualFold(name, "time")) {
			continue
		}
		member := memberType(t, name)
		if member == nil {
			return &events.FieldError{Field: printable(path + name), Problem: "is not a known field; those are " + strings.Join(fieldNames(t), ", ")}
		}
		if err := checkKnown(member, given[name], path+name+"."); err != nil {
			return err
		}
	}
	return nil
}

func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for i, known := range fieldNames(t) {
		if strings.EqualFold(known, name) {
			return t.Field(i).Type
		}
	}
	return nil
}

func fieldNames(t reflect.Type) []string {
	names := make([]string, t.NumField())
	for i := range names {
		names[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	return names
}
