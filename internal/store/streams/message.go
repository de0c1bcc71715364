package streams

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/fleetstream/fleetstream/events"
)

const chainHeader = "Fleet-Chain"

func chainOf(m Message) string { return m.Chain }

// logSum covers the timestamp, because a lost tail is often refilled with the very same entries.
func logSum(m Message) string {
	stamped := binary.BigEndian.AppendUint64([]byte(m.Subject), uint64(m.Time.UnixNano()))
	return digest(append(stamped, m.Data...))
}

func digest(data []byte) string {
	sum := xxh3.Hash128(data).Bytes()
	return hex.EncodeToString(sum[:])
}

// Record returns a message of the log as the fold takes it.
func (m Message) Record() events.Record {
	return events.Record{Seq: m.Seq, Time: m.Time, Subject: m.Subject, Data: m.Data}
}

// Output is a status event, encoded and chained, ready to be stored.
type Output struct {
	Mark
	Event events.Event
	Data  []byte
}

// Chain encodes the event that follows the one whose chain is previous. A reset starts a new chain.
func Chain(previous string, e events.Event, enc events.Encoding) (Output, error) {
	data, err := enc.EncodeEvent(e)
	if err != nil {
		return Output{}, fmt.Errorf("encode event %d: %w", e.Head().Seq, err)
	}
	if e.Head().Type == events.TypeReset {
		previous = ""
	}
	return Output{Mark{e.Head().Seq, digest(append([]byte(previous), data...))}, e, data}, nil
}

// Message returns the output with its subject, its chain and its CloudEvents headers.
func (o Output) Message(shard string, enc events.Encoding) *nats.Msg {
	h := o.Event.Head()
	header := nats.Header{
		chainHeader:          {o.Sum},
		"ce-specversion":     {"1.0"},
		"ce-id":              {strconv.FormatUint(h.Epoch, 10) + "-" + strconv.FormatUint(h.Seq, 10)},
		"ce-source":          {"/fleet/" + shard},
		"ce-type":            {"fleetstream." + string(h.Type)},
		"ce-time":            {h.Time.Format(time.RFC3339Nano)},
		"ce-datacontenttype": {enc.ContentType()},
	}
	if h.Cluster != "" {
		header["ce-subject"] = []string{h.Cluster}
	}
	return &nats.Msg{Subject: events.EventSubject(shard, o.Event), Header: header, Data: o.Data}
}

// ShardSubject returns the subject of a status event that is about no cluster or group.
func (s Shard) ShardSubject(t events.EventType) string {
	return events.EventSubject(s.Name, &events.Header{Type: t})
}
