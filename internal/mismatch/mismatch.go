// Package mismatch finds the value for which JSON does not decode into a type. Its path ends up in
// status events, so it may not be that of encoding/json, which differs between versions.
package mismatch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Find returns the path of the first value that is not of its type, and that type. The text must be
// valid JSON that does not decode into t. The path is empty for the text as a whole.
func Find(t reflect.Type, text []byte) (path string, want reflect.Type) {
	path, want = find(t, text, "")
	return strings.TrimPrefix(path, "."), want
}

func find(t reflect.Type, text []byte, path string) (string, reflect.Type) {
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
			return find(member, value, path+step)
		}
	}
	return path, t
}

// memberOf returns the type of a map's or a struct's member, or nil, and its step in a path.
func memberOf(t reflect.Type, key string) (member reflect.Type, step string) {
	if t.Kind() == reflect.Map {
		if len(validation.IsQualifiedName(key)) > 0 {
			key = Quote(key)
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

// Quote shows the start of a user's text, safe for a terminal.
func Quote(text string) string {
	const shown = 64
	if len(text) > shown {
		return strconv.QuoteToASCII(text[:shown]) + "..."
	}
	return strconv.QuoteToASCII(text)
}
