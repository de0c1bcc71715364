package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

var errUnclosed = errors.New("invalid JSON: the list that starts here has no closing ]")

// jsonValue is a draft of one JSON value.
type jsonValue struct {
	draft
	indent int  // of the line on which it starts
	depth  int  // open brackets
	last   byte // the last byte that is not a blank
	spread bool // its first line holds nothing but the opening brace
	// mayBeList says that the value stands alone, so it could be a Kubernetes list.
	mayBeList bool
}

func (s *splitter) newJSONValue() *jsonValue {
	return &jsonValue{draft: draft{line: s.line, text: make([]byte, 0, 256)}, indent: s.indent}
}

// jsonObject reads an object that stands alone: an entry, a Kubernetes object or a list of them.
func (s *splitter) jsonObject() {
	v := s.newJSONValue()
	v.mayBeList = true
	if items := s.scanJSON(v); items != nil {
		s.jsonList(v, items)
		return
	}
	if v.depth == 0 {
		s.finishJSONLine(v)
	}
	if !v.tooLong {
		s.emit(v.document())
	}
}

// finishJSONLine adds stray text after an object to it, so that a line with a brace too many is
// refused whole rather than read in part.
func (s *splitter) finishJSONLine(v *jsonValue) {
	if s.skipSpace(); s.at(",") {
		s.next()
		s.skipSpace()
	}
	if !s.at("{") && !s.atComment() {
		s.keepLine(&v.draft)
	}
}

func (s *splitter) jsonList(v *jsonValue, items *list) {
	if !s.jsonArray(items.add) {
		items.close(document{})
		return
	}
	v.text, v.last, v.mayBeList = append(v.text, "[]"...), ']', false
	s.scanJSON(v)
	items.close(v.document())
}

// jsonArray passes on each element, and reports whether the array was closed.
func (s *splitter) jsonArray(emit func(document)) bool {
	line := s.line
	s.next()
	for {
		switch s.skipBlank(); {
		case s.peek(0) == eof || s.atMarker():
			emit(document{line: line, err: errUnclosed})
			return false
		case s.at("]"):
			s.next()
			return true
		case s.at(","):
			s.next()
		default:
			v := s.newJSONValue()
			if s.scanJSON(v); !v.tooLong {
				emit(v.document())
			}
		}
	}
}

// scanJSON reads to the end of a value, sound or broken, and drops its comments. If the value
// turns out to be a Kubernetes list, it stops before the items and returns that list.
func (s *splitter) scanJSON(v *jsonValue) *list {
	for {
		switch c := s.peek(0); {
		case c == eof, v.depth == 0 && (c == '\n' || c == ',' || c == ']'):
			return nil
		case c == '\n':
			if !s.continuesJSON(v) {
				return nil
			}
		case c == '"':
			if !s.scanString(v) && s.line == v.line {
				return nil
			}
		case s.atComment():
			s.skipLine()
		default:
			if items := s.listAt(v); items != nil {
				return items
			}
			if s.scanByte(v) {
				return nil
			}
		}
	}
}

// scanByte reads one byte outside a string, and reports whether it closes the value.
func (s *splitter) scanByte(v *jsonValue) bool {
	c := s.next()
	s.keep(&v.draft, c)
	if !isSpace(int(c)) {
		v.last = c
	}
	switch c {
	case '{', '[':
		v.depth++
	case '}', ']':
		v.depth--
		return v.depth <= 0
	}
	return false
}

// scanString reports whether the string is closed on its line.
func (s *splitter) scanString(v *jsonValue) bool {
	v.last = '"'
	s.keep(&v.draft, s.next())
	for escaped := false; !endsLine(s.peek(0)); {
		c := s.next()
		s.keep(&v.draft, c)
		if c == '"' && !escaped {
			return true
		}
		escaped = c == '\\' && !escaped
	}
	return false
}

// continuesJSON moves on to the next text, and tells by its indentation whether it belongs to the
// open value. If not, the value was cut short, and must not swallow the entries after it.
func (s *splitter) continuesJSON(v *jsonValue) bool {
	line := s.line
	if line == v.line {
		v.spread = v.depth == 1 && v.last == '{'
	}
	s.skipBlank()
	for range s.line - line {
		s.keep(&v.draft, '\n')
	}
	switch c := s.peek(0); {
	case c == eof || s.atMarker():
		return false
	case s.indent > v.indent:
		return true
	case v.spread:
		return c != '{' || strings.IndexByte("[,:", v.last) >= 0
	default:
		return strings.IndexByte(`"}],`, byte(c)) >= 0
	}
}

// listAt returns a list if its items start here.
func (s *splitter) listAt(v *jsonValue) *list {
	if !v.mayBeList || v.depth != 1 || v.last != ':' || !s.at("[") ||
		!bytes.HasSuffix(bytes.TrimRight(v.text, ": \t\n"), []byte(`"items"`)) {
		return nil
	}
	items := openList(append(bytes.Clone(v.text), "[]}"...), s.emit)
	v.mayBeList = items != nil
	return items
}

func (v *jsonValue) document() document {
	d := document{line: v.line}
	switch {
	case !json.Valid(v.text):
		d.err = v.syntaxError()
	case !utf8.Valid(v.text):
		d.err = errNotUTF8
	default:
		d.json = v.text
	}
	return d
}

func (v *jsonValue) syntaxError() error {
	text := bytes.TrimSpace(v.text)
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if below := bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")); below > 0 {
			return fmt.Errorf("invalid JSON: line %d: %w", v.line+below, err)
		}
	}
	return fmt.Errorf("invalid JSON: %w", err)
}
