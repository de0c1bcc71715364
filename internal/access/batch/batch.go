// Package batch is what a site and the gate say to each other beyond single entries: many entries
// in one message, and the reasons for turning them away.
//
// A batch is one byte, its format, and then each entry's type and payload, each after its length
// as a varint. It is stored whole or not at all.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fleetstream/fleetstream/events"
)

const format = 1

// MaxEntries is the most that a batch holds: one atomic batch.
const MaxEntries = 1000

// The codes in the error of the gate's acknowledgement.
const (
	// CodeRevoked says that the sender's credentials are no longer good.
	CodeRevoked = 401
	// CodeRefused says that these entries will never be accepted.
	CodeRefused = 403
	// CodeBusy says to send them again, after RetryHeader if the answer has one.
	CodeBusy = 429
	// CodeFailed says that the log did not acknowledge them, so that they too must be sent again.
	CodeFailed = 503
)

// RetryHeader holds a duration, such as "1.5s".
const RetryHeader = "Fleet-Retry-After"

// Entry is an encoded entry of the sender's cluster.
type Entry struct {
	Type events.EntryType
	Data []byte
}

// Pack returns a batch of the first entries, one at least, and how many it took.
func Pack(entries []Entry) (data []byte, n int) {
	const enough = 256 << 10 // a slow link gets an acknowledgement now and then
	data = []byte{format}
	for ; n < min(len(entries), MaxEntries); n++ {
		e := entries[n]
		if n > 0 && len(data)+len(e.Data) > enough {
			break
		}
		data = append(binary.AppendUvarint(data, uint64(len(e.Type))), e.Type...)
		data = append(binary.AppendUvarint(data, uint64(len(e.Data))), e.Data...)
	}
	return data, n
}

// ErrNewer means that the sender is of a later release, so that its entries must wait for an upgrade.
var ErrNewer = errors.New("the batch has a newer format than this hub reads; upgrade the hub")

var errMalformed = errors.New("the batch is empty or cut short")

// Unpack returns the entries of a batch, which point into data. Any bytes are safe to pass.
func Unpack(data []byte) ([]Entry, error) {
	if len(data) > 0 && data[0] > format {
		return nil, ErrNewer
	}
	if len(data) < 2 || data[0] != format {
		return nil, errMalformed
	}
	var entries []Entry
	for rest := data[1:]; len(rest) > 0; {
		if len(entries) == MaxEntries {
			return nil, fmt.Errorf("the batch is over the limit of %d entries", MaxEntries)
		}
		var fields [2][]byte
		for i := range fields {
			size, n := binary.Uvarint(rest)
			if n <= 0 || size > uint64(len(rest)-n) {
				return nil, errMalformed
			}
			fields[i], rest = rest[n:n+int(size)], rest[n+int(size):]
		}
		entries = append(entries, Entry{events.EntryType(fields[0]), fields[1]})
	}
	return entries, nil
}
