package input

import (
	"errors"
	"io"
	"unicode"

	"github.com/fleetstream/fleetstream/internal/ingest/kube"
)

// maxDocumentBytes bounds the text of one entry or object. It is well above the limit of an entry,
// because indentation and most of a Kubernetes object are not sent. A list has no limit.
const maxDocumentBytes = 4 << 20

var (
	errTooLong = errors.New("text is over the limit of 4 MiB for one entry or object (and an entry is at most 512 KiB)")
	errNotUTF8 = errors.New("text is not valid UTF-8: save the file as UTF-8")
	errNotText = errors.New("not a text file, or UTF-16 without a byte order mark: save it as UTF-8")
	errNoEntry = errors.New("not an entry: expected a JSON object or a YAML mapping")
)

// document is one entry or Kubernetes object as valid JSON, or the reason why it is unreadable.
type document struct {
	line int
	json []byte
	err  error
	// listed is the type that its list gives to items without one.
	listed kube.Type
	// deleted says that a watch reported the object as gone.
	deleted bool
}

// splitter cuts a file into documents. The JSON and YAML libraries parse each one; they cannot do
// the cutting, because they hold a whole list in memory and give up at the first fault.
type splitter struct {
	source
	yield func(document) bool
	// inJSON says that the last document was JSON, so other text is a broken line and not YAML.
	inJSON bool
}

// split passes each document of src to yield, until that returns false.
func split(src io.Reader, yield func(document) bool) error {
	s := splitter{source: newSource(src), yield: yield}
	if s.isBinary() {
		return errNotText
	}
	for s.skipBlank(); s.peek(0) != eof; s.skipBlank() {
		s.document()
	}
	return s.err
}

func (s *splitter) document() {
	switch {
	case s.atMarker():
		s.inJSON = false
		for range len("---") {
			s.next()
		}
	case s.at("%YAML"):
		s.skipLine()
	case s.atJSONArray():
		s.inJSON = true
		s.jsonArray(s.emit)
	case s.atJSONObject(0):
		s.inJSON = true
		s.jsonObject()
	case s.inJSON:
		s.emit(document{line: s.line, err: errNoEntry})
		s.skipLine()
	default:
		s.yamlDocument()
	}
}

// atJSONObject tells a JSON object from a YAML flow mapping, whose first key has no double quotes.
func (s *splitter) atJSONObject(ahead int) bool {
	if s.peek(ahead) != '{' {
		return false
	}
	first := s.peek(s.afterSpace(ahead + 1))
	return s.inJSON || first != '\'' && !unicode.IsLetter(rune(first))
}

func (s *splitter) atJSONArray() bool {
	if !s.at("[") {
		return false
	}
	ahead := s.afterSpace(1)
	first := s.peek(ahead)
	return first == ']' || first == '#' || first == '/' || endsLine(first) || s.atJSONObject(ahead)
}

// emit drops what a failed read has cut short: half a YAML document may well be valid.
func (s *splitter) emit(d document) {
	if !s.closed && !s.yield(d) {
		s.closed = true
	}
}

// draft is the text of a document while it is being read.
type draft struct {
	line    int
	text    []byte
	tooLong bool
}

// keep adds to a draft. One that passes the limit is refused at once, though its end may never come.
func (s *splitter) keep(d *draft, c byte) {
	switch {
	case d.tooLong:
	case len(d.text) < maxDocumentBytes:
		d.text = append(d.text, c)
	default:
		d.text, d.tooLong = nil, true
		s.emit(document{line: d.line, err: errTooLong})
	}
}

// keepLine adds the rest of the line to a draft, without the line break.
func (s *splitter) keepLine(d *draft) {
	for !endsLine(s.peek(0)) {
		s.keep(d, s.next())
	}
}
