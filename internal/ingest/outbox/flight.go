package outbox

import (
	"encoding/binary"
	"errors"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/fleetstream/fleetstream/events"
)

// maxBatch bounds the entries of one attempt, as a budget bounds their bytes.
const maxBatch = 200

// takeState returns the head of the queue: one entry at least, unless it is empty. Sequences are
// on disk before it returns, so what is sent again after a crash is sent under the same ones.
func (o *Outbox) takeState(budget int) ([]events.AgentPayload, error) {
	if len(o.queue.flight) == 0 && o.queue.count > 0 {
		if err := o.launch(budget); err != nil {
			return nil, err
		}
	}
	var batch []events.AgentPayload
	for _, f := range o.queue.flight {
		if budget -= f.size; budget < 0 && len(batch) > 0 {
			break
		}
		batch = append(batch, f.payload)
	}
	return batch, nil
}

func (o *Outbox) launch(budget int) error {
	head, err := o.head(budget)
	if err != nil {
		return err
	}
	seq, err := o.nextSeqs(len(head))
	if err != nil {
		return err
	}
	return o.update(func(tx *bbolt.Tx) error {
		for _, f := range head {
			if key := KeyOf(f.payload); o.queue.waiting[key] == f.place {
				delete(o.queue.waiting, key)
			}
			*f.payload.Sender() = events.Origin{Source: o.source, SourceSeq: seq}
			if err := tx.Bucket(flightBucket).Put(number(f.place), append(number(seq), o.source...)); err != nil {
				return err
			}
			seq++
		}
		o.queue.flight = head
		return nil
	})
}

func (o *Outbox) head(budget int) (head []flying, err error) {
	err = o.db.View(func(tx *bbolt.Tx) error {
		c := tx.Bucket(queueBucket).Cursor()
		for k, record := c.First(); k != nil && len(head) < maxBatch; k, record = c.Next() {
			if budget -= len(record); budget < 0 && len(head) > 0 {
				break
			}
			p, err := decodeRecord(record)
			if err != nil {
				return err
			}
			head = append(head, flying{binary.BigEndian.Uint64(k), len(record), p})
		}
		return nil
	})
	return head, err
}

// land removes the entries in flight that are done.
func (q *queue) land(tx *bbolt.Tx, done func(events.AgentPayload) bool) (err error) {
	q.flight = slices.DeleteFunc(q.flight, func(f flying) bool {
		if !done(f.payload) {
			return false
		}
		err = errors.Join(err, q.remove(tx, f.place), tx.Bucket(flightBucket).Delete(number(f.place)))
		return true
	})
	return err
}

func (o *Outbox) ackState(last uint64) error {
	return o.update(func(tx *bbolt.Tx) error {
		return o.queue.land(tx, func(p events.AgentPayload) bool { return p.Sender().SourceSeq <= last })
	})
}

// refuseState removes an entry that the hub will never take, and each end that counted on it.
func (o *Outbox) refuseState(refused events.AgentPayload) error {
	o.miss(refused)
	var ends []Key
	for _, scope := range KeyOf(refused).covering() {
		ends = append(ends, scope.marker(events.SyncEnd))
	}
	return o.update(func(tx *bbolt.Tx) error {
		err := o.queue.land(tx, func(p events.AgentPayload) bool {
			return *p.Sender() == *refused.Sender() || slices.Contains(ends, KeyOf(p))
		})
		for _, end := range ends {
			err = errors.Join(err, o.queue.withdraw(tx, end))
		}
		return err
	})
}
