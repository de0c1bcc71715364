package events

import "github.com/vmihailenco/msgpack/v5/msgpcode"

// The msgpack decoder believes declared lengths and recurses without bound: five bytes can exhaust
// memory, and no recover catches that. Once in the log, they would crash every replay. So nothing
// reaches a decoder before it has passed a guard, which allocates nothing.

var (
	errTooLarge  = payloadError("is over the limit of 512 KiB for an entry")
	errEmpty     = payloadError("is empty")
	errNotAMap   = payloadError("is neither a msgpack map nor a JSON object")
	errTruncated = payloadError("is truncated: it declares more than it holds")
	errTrailing  = payloadError("has bytes after its end")
	errTooDeep   = payloadError("is over the nesting limit of 32")
	errBadCode   = payloadError("is not valid msgpack")
)

// guardMsgpack checks a map, and shows visit each of its fields with the head of its value.
func guardMsgpack(data []byte, visit func(key, value token) error) error {
	if len(data) == 0 {
		return errEmpty
	}
	if !isMap(data[0]) {
		return errNotAMap
	}
	s := scanner{data}
	top, err := s.next()
	if err != nil {
		return err
	}
	for range top.children / 2 {
		key, err := s.skip(1)
		if err != nil {
			return err
		}
		value, err := s.skip(1)
		if err == nil && visit != nil {
			err = visit(key, value)
		}
		if err != nil {
			return err
		}
	}
	if len(s.rest) > 0 {
		return errTrailing
	}
	return nil
}

// guardEvent checks a msgpack event, and returns its type. Where the decoder expects a Go map it
// would take an extension's content for one, and go on from there in bytes that were never checked.
func guardEvent(data []byte) (t EventType, err error) {
	err = guardMsgpack(data, func(key, value token) error {
		switch string(key.body) {
		case "type":
			t = EventType(value.body)
		case "labels", "annotations", "allocatable", "requested":
			if msgpcode.IsExt(value.code) {
				return errBadCode
			}
		}
		return nil
	})
	return t, err
}

func guardJSON(text []byte) error {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > maxNesting {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// scanner walks msgpack without decoding it.
type scanner struct{ rest []byte }

// token is a scalar with its body, or the head of a container with the number of values in it.
type token struct {
	code     byte
	body     []byte
	children int
}

// skip passes over one value that lies inside depth containers, and returns its head.
func (s *scanner) skip(depth int) (token, error) {
	t, err := s.next()
	if err != nil {
		return t, err
	}
	if depth >= maxNesting && (isMap(t.code) || isArray(t.code)) {
		return t, errTooDeep
	}
	for range t.children {
		if _, err := s.skip(depth + 1); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (s *scanner) next() (token, error) {
	if len(s.rest) == 0 {
		return token{}, errTruncated
	}
	t := token{code: s.rest[0]}
	width, size, ok := layout(t.code)
	if !ok {
		return t, errBadCode
	}
	if len(s.rest) <= width {
		return t, errTruncated
	}
	size += bigEndian(s.rest[1 : 1+width])
	s.rest = s.rest[1+width:]
	if isMap(t.code) {
		size *= 2
	}
	if size > uint64(len(s.rest)) { // each value of a container takes a byte at least
		return t, errTruncated
	}
	if isMap(t.code) || isArray(t.code) {
		t.children = int(size)
	} else {
		t.body, s.rest = s.rest[:size], s.rest[size:]
	}
	return t, nil
}

// layout tells how many bytes after code hold a length, and what to add to that length.
func layout(code byte) (width int, size uint64, ok bool) {
	switch {
	case msgpcode.IsFixedString(code):
		return 0, uint64(code & msgpcode.FixedStrMask), true
	case msgpcode.IsFixedNum(code):
		return 0, 0, true
	case msgpcode.IsFixedMap(code), msgpcode.IsFixedArray(code):
		return 0, uint64(code & msgpcode.FixedMapMask), true
	case msgpcode.IsFixedExt(code):
		return 0, 1 + 1<<(code-msgpcode.FixExt1), true
	case msgpcode.IsExt(code):
		return 1 << (code - msgpcode.Ext8), 1, true
	}
	switch code {
	case msgpcode.Nil, msgpcode.False, msgpcode.True:
		return 0, 0, true
	case msgpcode.Uint8, msgpcode.Int8:
		return 0, 1, true
	case msgpcode.Uint16, msgpcode.Int16:
		return 0, 2, true
	case msgpcode.Uint32, msgpcode.Int32, msgpcode.Float:
		return 0, 4, true
	case msgpcode.Uint64, msgpcode.Int64, msgpcode.Double:
		return 0, 8, true
	case msgpcode.Str8, msgpcode.Bin8:
		return 1, 0, true
	case msgpcode.Str16, msgpcode.Bin16, msgpcode.Array16, msgpcode.Map16:
		return 2, 0, true
	case msgpcode.Str32, msgpcode.Bin32, msgpcode.Array32, msgpcode.Map32:
		return 4, 0, true
	}
	return 0, 0, false
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}
