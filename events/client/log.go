package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// ReadLog yields the log's entries from a sequence, or from the oldest kept if that is 0, up to
// the last that it held when reading began. An error ends it.
//
// Entries that were trimmed from the stream come from the hub's archive, with times in milliseconds,
// if a hub is running. The oldest kept is then the first after the archive's last break.
func (c *Client) ReadLog(ctx context.Context, from uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		log, err := c.shard.Log().Open(ctx)
		r := logReader{shard: c.shard, next: from, last: log.State.LastSeq, yield: yield}
		for err == nil {
			if err = r.read(ctx, max(log.State.FirstSeq, 1)); !r.overtaken {
				break
			}
			log, err = c.shard.Log().Open(ctx)
		}
		if err != nil {
			yield(events.Record{}, err)
		}
	}
}

type logReader struct {
	shard      streams.Shard
	next, last uint64
	yield      func(events.Record, error) bool
	// overtaken says that trimming has passed the reader, so that the archive may have what comes next.
	overtaken bool
}

// read goes through the archive up to the stream's first entry, and then through the stream.
func (r *logReader) read(ctx context.Context, first uint64) error {
	r.overtaken = false
	for first > 1 && r.next < first {
		page, err := control.ArchivedEntries(ctx, r.shard.JS.Conn(), r.shard.Name, r.next)
		if errors.Is(err, control.ErrNotArchived) {
			return fmt.Errorf("%w: %w", ErrHole, err)
		}
		if err != nil {
			return err
		}
		if len(page) == 0 || page[0].Seq >= first {
			break
		}
		for _, rec := range page {
			if rec.Seq >= first {
				break
			}
			if rec.Seq > r.last || !r.take(rec) {
				return nil
			}
		}
	}
	if r.next == 0 {
		r.next = first
	}
	reader := r.shard.Log().ReadAfter(streams.Mark{Seq: r.next - 1})
	defer reader.Close()
	err := reader.Through(ctx, r.last, func(m streams.Message) bool { return r.take(m.Record()) })
	r.overtaken = errors.Is(err, ErrTrimmed) && r.next >= first
	return err
}

func (r *logReader) take(rec events.Record) bool {
	r.next = rec.Seq + 1
	return r.yield(rec, nil)
}
