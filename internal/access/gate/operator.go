package gate

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// writes reports whether a subject is that of an operator's entry, or of a batch of them.
func writes(subject string) bool {
	to := events.ParseAddress(subject)
	return to.Channel == events.ChannelOperator || subject == auth.OperatorBatchSubject(to.Shard)
}

// publish appends an operator's entries, all or none, and returns the answer that JetStream would give.
func (p ReadProxy) publish(ctx context.Context, from auth.Identity, to events.Address, data []byte) []byte {
	ack := streams.Ack{}
	entries, err := sign(from, to, data)
	switch {
	case from.Key == "":
		ack.Error = &jetstream.APIError{Code: revoked.code, Description: revoked.reason}
	case err != nil:
		ack.Error = &jetstream.APIError{Code: batch.CodeRefused, Description: err.Error()}
	default:
		ack.Stream = streams.Shard{Name: to.Shard}.Log().Name
		if ack.Seq, err = streams.Append(ctx, p.JS.Conn(), entries); err != nil {
			ack.Error = &jetstream.APIError{Code: batch.CodeFailed, Description: err.Error()}
		}
	}
	answer, _ := json.Marshal(ack) // plain values
	return answer
}

// sign returns the entries of a request, each with the sender as its author.
func sign(from auth.Identity, to events.Address, data []byte) (signed []*nats.Msg, err error) {
	entries := []batch.Entry{{Type: to.Type, Data: data}}
	if to.Channel != events.ChannelOperator {
		if entries, err = batch.Unpack(data); err != nil {
			return nil, err
		}
	}
	for _, e := range entries {
		payload, err := events.DecodePayload(e.Type, e.Data)
		if err == nil {
			err = from.MayPublish(to.Shard, events.Entry{Payload: payload})
		}
		if err != nil {
			return nil, err
		}
		authored, ok := payload.(events.OperatorPayload)
		if !ok {
			return nil, fmt.Errorf("%s is not a type of entry that an operator may write", e.Type)
		}
		authored.Signature().By = from.Name
		if e.Data, err = events.Msgpack.EncodePayload(payload); err != nil {
			return nil, err
		}
		signed = append(signed, &nats.Msg{Subject: events.EntrySubject(to.Shard, "", e.Type), Data: e.Data})
	}
	return signed, nil
}
