package input

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/fleetstream/fleetstream/events"
)

// maxRawBytes keeps a raw line readable. A payload this far over the limit of an entry is refused
// for its size alone, so its end does not matter.
const maxRawBytes = maxDocumentBytes / 2

// exportHead is what a line holds beside the fields of a payload.
type exportHead struct {
	Time    time.Time        `json:"time"`
	Type    events.EntryType `json:"type"`
	Cluster string           `json:"cluster,omitempty"`
	Subject *string          `json:"subject,omitempty"`
	Raw     []byte           `json:"raw,omitzero"`
}

// Export writes rec as one JSON line, which a Reader turns into a record that folds as rec does.
// What its fields cannot express, an invalid payload above all, is written as "raw" in base64.
func Export(w io.Writer, rec events.Record) error {
	line, err := exportLine(rec)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("export entry %d: %w", rec.Seq, err)
	}
	return nil
}

func exportLine(rec events.Record) ([]byte, error) {
	address := events.ParseAddress(rec.Subject)
	head := exportHead{Time: rec.Time.UTC(), Type: address.Type, Cluster: events.ClusterName(address.Token)}
	if !head.givesBack(rec.Subject) {
		head.Subject = new(url.PathEscape(rec.Subject))
	} else if address.Validate() == nil {
		if line, ok := head.withFields(rec.Data); ok {
			return line, nil
		}
	}
	head.Raw = append([]byte{}, rec.Data[:min(len(rec.Data), maxRawBytes)]...)
	return json.Marshal(head)
}

// givesBack reports whether a Reader makes subject of the type and cluster, whatever its own Cluster.
func (h exportHead) givesBack(subject string) bool {
	address := events.ParseAddress(subject)
	return utf8.ValidString(subject) && (h.Cluster != "" || address.Channel != events.ChannelAgent) &&
		events.EntrySubject(address.Shard, h.Cluster, normalType(string(h.Type))) == subject
}

// withFields joins the head and a payload, if that is valid and stays so on its way through a Reader.
func (h exportHead) withFields(data []byte) ([]byte, bool) {
	p, err := events.DecodePayload(h.Type, data)
	if err != nil {
		return nil, false
	}
	fields, jsonErr := events.JSON.EncodePayload(p)
	_, msgpackErr := events.Msgpack.EncodePayload(p)
	line, err := json.Marshal(h)
	if err != nil || jsonErr != nil || msgpackErr != nil {
		return nil, false
	}
	if string(fields) != "{}" {
		line[len(line)-1] = ','
		line = append(line, fields[1:]...)
	}
	return line, len(line) <= events.MaxEntryBytes
}
