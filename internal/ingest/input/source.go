package input

import (
	"bufio"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns src as UTF-8 without a byte order mark, and with LF for CR LF or CR. UTF-16 is known by its mark.
func Text(src io.Reader) io.Reader {
	return &lineFeeds{src: transform.NewReader(src, unicode.BOMOverride(transform.Nop))}
}

// lineFeeds ends a line at its CR, so it never waits on a pipe to see whether an LF follows.
type lineFeeds struct {
	src     io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.src.Read(p)
	kept := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			kept = append(kept, '\n')
		case c != '\n' || !l.afterCR:
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

// eof is what peek returns where there is no byte.
const eof = -1

// source is text with a position. It reads no further ahead than it is asked to, so it never
// waits on a pipe for a line that is not needed yet.
type source struct {
	in     *bufio.Reader
	line   int   // from 1
	column int   // from 0
	indent int   // the blanks that this line starts with
	err    error // why reading failed
	closed bool  // nobody wants the rest
}

func newSource(src io.Reader) source {
	return source{in: bufio.NewReaderSize(Text(src), 64<<10), line: 1}
}

func (s *source) peek(ahead int) int {
	if s.closed {
		return eof
	}
	text, err := s.in.Peek(ahead + 1)
	if err == nil {
		return int(text[ahead])
	}
	if !errors.Is(err, io.EOF) {
		s.err, s.closed = err, true
	}
	return eof
}

// isBinary goes by what has arrived so far: text has hardly any control characters. A run of zeros,
// as a crash leaves in a log, is one.
func (s *source) isBinary() bool {
	s.peek(1)
	head, _ := s.in.Peek(min(s.in.Buffered(), 4096))
	controls := 0
	for i, c := range head {
		if c < ' ' && c != '\n' && !isSpace(int(c)) && (i == 0 || head[i-1] != c) {
			controls++
		}
	}
	return controls > 1+len(head)/50
}

// next consumes the byte that peek(0) has shown.
func (s *source) next() byte {
	c, _ := s.in.ReadByte()
	if c == '\n' {
		s.line, s.column, s.indent = s.line+1, 0, 0
		return c
	}
	if s.indent == s.column && isSpace(int(c)) {
		s.indent++
	}
	s.column++
	return c
}

func (s *source) at(text string) bool {
	for i := range len(text) {
		if s.peek(i) != int(text[i]) {
			return false
		}
	}
	return true
}

// atWord reports whether word comes next, with a blank or nothing after it.
func (s *source) atWord(word string) bool {
	return s.at(word) && (isSpace(s.peek(len(word))) || endsLine(s.peek(len(word))))
}

func (s *source) atComment() bool { return s.at("#") || s.at("//") }

// atMarker reports whether a YAML document starts or ends here.
func (s *source) atMarker() bool { return s.column == 0 && (s.atWord("---") || s.atWord("...")) }

// afterSpace returns how far ahead the first byte from ahead on lies that is not a blank.
func (s *source) afterSpace(ahead int) int {
	const farthest = 256
	for ahead < farthest && isSpace(s.peek(ahead)) {
		ahead++
	}
	return ahead
}

func (s *source) skipSpace() {
	for isSpace(s.peek(0)) {
		s.next()
	}
}

// skipLine stops before the line break.
func (s *source) skipLine() {
	for !endsLine(s.peek(0)) {
		s.next()
	}
}

// skipBlank passes over blanks, line breaks, comments and the byte order marks of joined files.
func (s *source) skipBlank() {
	const mark = "\uFEFF"
	for {
		switch c := s.peek(0); {
		case isSpace(c) || c == '\n':
			s.next()
		case s.atComment():
			s.skipLine()
		case s.at(mark):
			_, _ = s.in.Discard(len(mark))
		default:
			return
		}
	}
}

func isSpace(c int) bool  { return c == ' ' || c == '\t' }
func endsLine(c int) bool { return c == '\n' || c == eof }
