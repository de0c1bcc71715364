package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// describe says why text does not decode into a payload of type t. The words and the path end up in
// status events, so neither may be a library's: those of encoding/json differ between its versions.
func describe(t reflect.Type, text []byte) *FieldError {
	if !json.Valid(text) {
		return payloadError("is not valid JSON")
	}
	return mismatch(t, text, "")
}

// mismatch returns the first value that is not of its type within text, which lies at path and does not decode into t.
func mismatch(t reflect.Type, text []byte, path string) *FieldError {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	in := json.NewDecoder(bytes.NewReader(text))
	open, _ := in.Token() // the text is valid
	isList := open == json.Delim('[') && t.Kind() == reflect.Slice
	isObject := open == json.Delim('{') && (t.Kind() == reflect.Map || t.Kind() == reflect.Struct)
	for i := 0; (isList || isObject) && in.More(); i++ {
		var member reflect.Type
		var step string
		if isList {
			member, step = t.Elem(), fmt.Sprintf("[%d]", i)
		} else {
			key, _ := in.Token()
			member, step = memberOf(t, fmt.Sprint(key))
		}
		var value json.RawMessage
		if in.Decode(&value) == nil && member != nil && json.Unmarshal(value, reflect.New(member).Interface()) != nil {
			return mismatch(member, value, path+step)
		}
	}
	return &FieldError{Field: strings.TrimPrefix(path, "."), Problem: "must be " + expected(t)}
}

// memberOf returns the type of a map's or a struct's member, or nil, and its step in a path.
func memberOf(t reflect.Type, key string) (member reflect.Type, step string) {
	if t.Kind() == reflect.Map {
		if len(validation.IsQualifiedName(key)) > 0 {
			key = quote(key)
		}
		return t.Elem(), "." + key
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && strings.EqualFold(name, key) {
			return field.Type, "." + name
		}
	}
	return nil, ""
}

func expected(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Duration]():
		return `a duration with a unit of ms, s, m or h, such as "30s" or "48h"`
	case t == reflect.TypeFor[Time]():
		return `an RFC 3339 time, such as "2026-01-01T00:00:00Z"`
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Map, kind == reflect.Struct:
		return "an object"
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return fmt.Sprintf("a whole number of at most %d bits, not below 0", t.Bits())
	default:
		return "a whole number in range"
	}
}
