package events

import "time"

// Cursor is a subscriber's place in the status stream. The zero Cursor lies before the first event.
type Cursor struct {
	// Seq is the sequence of the last event taken.
	Seq uint64 `json:"seq"`
	// Chain is that event's Fleet-Chain header. With it a subscriber finds out when the stream
	// has lost its tail and holds another event at Seq. It may be empty.
	Chain string `json:"chain"`
}

// Batch is a run of status events that leaves state whole: it never ends between the parts of a
// split event, nor inside the state that follows a reset.
type Batch struct {
	Events []Event
	// Reset says that Events hold all current state: drop whatever is not in them. They begin
	// with a ResetEvent if the hub resynced, and otherwise are the latest event of everything.
	Reset bool
	// Cursor is where to resume after this batch.
	Cursor Cursor
	// Time is the time of the event at Cursor.
	Time time.Time
}
