package events

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/fleetstream/fleetstream/internal/when"
)

// Status is the status of a condition.
type Status string

// The three statuses.
const (
	True    Status = "True"
	False   Status = "False"
	Unknown Status = "Unknown"
)

// ParseStatus reads a status in any letter case. Other text is returned as it is, and is not Valid.
func ParseStatus(text string) Status {
	for _, s := range [...]Status{True, False, Unknown} {
		if strings.EqualFold(text, string(s)) {
			return s
		}
	}
	return Status(text)
}

// Valid reports whether s is one of the three statuses.
func (s Status) Valid() bool { return s == True || s == False || s == Unknown }

// UnmarshalJSON accepts any letter case and booleans. It never fails: whether an unreadable
// status refuses an entry depends on where it stands.
func (s *Status) UnmarshalJSON(data []byte) error {
	*s = ParseStatus(scalarText(data))
	return nil
}

// scalarText returns the content of a JSON string, nothing for null, and any other value as spelled.
func scalarText(data []byte) string {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return string(data)
	}
	return text
}

// Duration is a time.Duration that travels as a Go duration string, such as "30s". "30min" and "7d" are read too.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// parseDuration keeps a sign, so that validation can say what is wrong with it.
func parseDuration(text string) (time.Duration, error) {
	text, negative := strings.CutPrefix(text, "-")
	d, err := when.Duration(text)
	if negative {
		d = -d
	}
	return d, err
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := parseDuration(scalarText(data))
	if err != nil {
		return &json.UnmarshalTypeError{Value: string(data), Type: reflect.TypeFor[Duration]()}
	}
	*d = Duration(parsed)
	return nil
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (d Duration) EncodeMsgpack(enc *msgpack.Encoder) error { return enc.EncodeString(d.String()) }

// DecodeMsgpack implements msgpack.CustomDecoder.
func (d *Duration) DecodeMsgpack(dec *msgpack.Decoder) error {
	text, err := dec.DecodeString()
	if err != nil {
		return err
	}
	parsed, err := parseDuration(text)
	*d = Duration(parsed)
	return err
}

// Time is an instant that a user wrote into an entry. It is always decoded as UTC.
type Time struct{ time.Time }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Time) UnmarshalJSON(data []byte) error {
	parsed, err := when.Instant(scalarText(data))
	// The zero time is refused because msgpack omits it, so it would not survive being sent on.
	if err != nil || parsed.IsZero() || parsed.Year() < 1 || parsed.Year() > 9999 {
		return &json.UnmarshalTypeError{Value: string(data), Type: reflect.TypeFor[Time]()}
	}
	t.Time = parsed
	return nil
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (t Time) EncodeMsgpack(enc *msgpack.Encoder) error { return enc.EncodeTime(t.Time) }

// DecodeMsgpack implements msgpack.CustomDecoder.
func (t *Time) DecodeMsgpack(dec *msgpack.Decoder) error {
	decoded, err := dec.DecodeTime()
	t.Time = decoded.UTC()
	return err
}

// Quantity is a Kubernetes resource quantity as text, such as "500m" or "4Gi".
type Quantity string

// UnmarshalJSON accepts a string or a number.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	*q = Quantity(strings.TrimSpace(scalarText(data)))
	return nil
}

// Resources maps resource names to amounts.
type Resources map[string]Quantity

// EncodeMsgpack writes the names in order, so that equal resources give equal bytes.
func (r Resources) EncodeMsgpack(enc *msgpack.Encoder) error {
	return encodeSorted(enc, r)
}

func encodeSorted[V any](enc *msgpack.Encoder, m map[string]V) error {
	if err := enc.EncodeMapLen(len(m)); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if err := enc.EncodeMulti(key, m[key]); err != nil {
			return err
		}
	}
	return nil
}
