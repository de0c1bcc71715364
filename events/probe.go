package events

import (
	"math"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Decode replaces p with the probe in data, exactly as DecodePayload would read it. Nearly every
// entry is a probe that repeats its cluster's last one, so strings that p already holds are kept:
// a repeated msgpack probe is read without allocating. After an error p is undefined.
func (p *Probe) Decode(data []byte) error {
	if plain, ok := readPlainProbe(data, p); ok {
		*p = plain
		return nil
	}
	*p = Probe{}
	return decodeInto(p, data)
}

// readPlainProbe reads a valid msgpack probe that has nothing unusual about it.
func readPlainProbe(data []byte, last *Probe) (p Probe, ok bool) {
	s := scanner{data}
	top, err := s.next()
	if err != nil || !isMap(top.code) || len(data) > MaxEntryBytes {
		return p, false
	}
	for range top.children / 2 {
		key, keyErr := s.next()
		value, valueErr := s.next()
		if keyErr != nil || valueErr != nil || !isText(key.code) || !p.set(key.body, value, last) {
			return p, false
		}
	}
	var c checker
	p.validate(&c)
	return p, len(s.rest) == 0 && c.first == nil
}

func (p *Probe) set(key []byte, value token, last *Probe) (ok bool) {
	switch string(key) {
	case "status":
		var text string
		text, ok = value.text(string(last.Status))
		p.Status = ParseStatus(text)
	case "reason":
		p.Reason, ok = value.text(last.Reason)
	case "message":
		p.Message, ok = value.text(last.Message)
	case "version":
		p.Version, ok = value.text(last.Version)
	case "agent":
		p.Agent, ok = value.text(last.Agent)
	case "source":
		p.Source, ok = value.text(last.Source)
	case "ageMs":
		p.AgeMs, ok = value.count()
	case "spanMs":
		p.SpanMs, ok = value.count()
	case "sourceSeq":
		var n int64
		n, ok = value.count()
		p.SourceSeq = uint64(n)
	}
	return ok
}

// text returns the token's string, which is known itself if the two are equal.
func (t token) text(known string) (string, bool) {
	if !isText(t.code) || !utf8.Valid(t.body) {
		return "", false
	}
	if string(t.body) == known {
		return known, true
	}
	return string(t.body), true
}

func (t token) count() (int64, bool) {
	if t.code <= msgpcode.PosFixedNumHigh {
		return int64(t.code), true
	}
	if t.code < msgpcode.Uint8 || t.code > msgpcode.Uint64 {
		return 0, false
	}
	n := bigEndian(t.body)
	return int64(n), n <= math.MaxInt64
}
