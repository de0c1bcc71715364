package events

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const timestampExtension = 0xff // -1

// transcode rewrites guarded msgpack as JSON.
func transcode(data []byte) ([]byte, error) {
	t := transcoder{scanner: scanner{data}, out: make([]byte, 0, len(data)*3/2)}
	err := t.value()
	return t.out, err
}

type transcoder struct {
	scanner
	out []byte
}

func (t *transcoder) value() error {
	start := t.rest
	tok, err := t.next()
	switch {
	case err != nil:
		return err
	case isMap(tok.code):
		return t.object(tok.children / 2)
	case isArray(tok.code):
		return t.array(tok.children)
	case isText(tok.code):
		t.text(tok.body)
	case msgpcode.IsExt(tok.code) && tok.body[0] != timestampExtension:
		t.out = append(t.out, "{}"...) // no field takes an extension, but an unknown field may hold one
	default:
		return t.scalar(start[:len(start)-len(t.rest)])
	}
	return nil
}

func (t *transcoder) object(fields int) error {
	t.out = append(t.out, '{')
	for i := range fields {
		if i > 0 {
			t.out = append(t.out, ',')
		}
		key, err := t.next()
		if err != nil || !isText(key.code) {
			return payloadError("has a key that is not a string")
		}
		t.text(key.body)
		t.out = append(t.out, ':')
		if err := t.value(); err != nil {
			return err
		}
	}
	t.out = append(t.out, '}')
	return nil
}

func (t *transcoder) array(items int) error {
	t.out = append(t.out, '[')
	for i := range items {
		if i > 0 {
			t.out = append(t.out, ',')
		}
		if err := t.value(); err != nil {
			return err
		}
	}
	t.out = append(t.out, ']')
	return nil
}

// text leaves invalid UTF-8 for the JSON decoder to replace.
func (t *transcoder) text(body []byte) {
	t.out = append(t.out, '"')
	for _, c := range body {
		if c < ' ' || c == '"' || c == '\\' {
			t.out = fmt.Appendf(t.out, `\u%04x`, c)
		} else {
			t.out = append(t.out, c)
		}
	}
	t.out = append(t.out, '"')
}

func (t *transcoder) scalar(raw []byte) error {
	in := msgpack.GetDecoder()
	defer msgpack.PutDecoder(in)
	in.Reset(bytes.NewReader(raw))
	v, err := in.DecodeInterfaceLoose()
	if err != nil {
		return errBadCode
	}
	switch v := v.(type) {
	case nil:
		t.out = append(t.out, "null"...)
	case time.Time:
		t.text(v.UTC().AppendFormat(nil, time.RFC3339Nano))
	case float64:
		t.float(v)
	default: // a boolean or an integer
		t.out = fmt.Append(t.out, v)
	}
	return nil
}

// float writes a whole number without an exponent, since some languages have no integers to send.
func (t *transcoder) float(v float64) {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		t.out = append(t.out, `"NaN"`...)
	case v == math.Trunc(v) && math.Abs(v) < 1e20:
		t.out = strconv.AppendFloat(t.out, v, 'f', 0, 64)
	default:
		t.out = strconv.AppendFloat(t.out, v, 'g', -1, 64)
	}
}

func isText(code byte) bool { return msgpcode.IsString(code) || msgpcode.IsBin(code) }
