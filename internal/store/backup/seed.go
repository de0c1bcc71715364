package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
)

// Seed creates a log that already holds these records, with their own times.
func Seed(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig, records iter.Seq2[events.Record, error]) error {
	var past []events.Record
	for rec, err := range records {
		if err != nil {
			return err
		}
		past = append(past, rec)
	}
	d := description{Config: config, State: jetstream.StreamState{Msgs: uint64(len(past)), FirstSeq: 1, LastSeq: uint64(len(past))}}
	for _, rec := range past {
		const overhead = 30 // what the server counts for a message beside its subject and data
		d.State.Bytes += uint64(overhead + len(rec.Subject) + len(rec.Data))
	}
	state, err := json.Marshal(d.State)
	if err != nil {
		return err
	}
	var snapshot bytes.Buffer
	packer := s2.NewWriter(&snapshot)
	w := archive.NewWriter(packer)
	add := func(h archive.Header, data []byte) {
		if h.PayloadSize = int64(len(data)); err == nil {
			if err = w.WriteHeader(&h); err == nil {
				_, err = w.Write(data)
			}
		}
	}
	add(archive.Header{Name: "state.json"}, state)
	for _, rec := range past {
		add(archive.Header{Name: rec.Subject, Sequence: rec.Seq, Timestamp: rec.Time.UnixNano()}, rec.Data)
	}
	add(archive.Header{}, nil) // the end
	if err := errors.Join(err, w.Close(), packer.Close()); err != nil {
		return err
	}
	return upload(ctx, js, d, &snapshot)
}
