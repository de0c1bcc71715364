package projections

import (
	"context"
	"errors"
	"time"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// longestRewrite bounds the wait for a lost tail. A hub with a large log may take this long to start.
const longestRewrite = 30 * time.Minute

var errRewriting = errors.New("the status stream lost its tail; waiting for a hub to write it again")

// tailMayReturn reports whether the writer may yet put back the events that the stream has lost.
// To start again from the shortened stream would take the projection back in time, and give it those events twice.
func (f *Feed) tailMayReturn(ctx context.Context) bool {
	if f.rewound.IsZero() {
		f.rewound = time.Now()
	}
	waited := time.Since(f.rewound)
	if waited > longestRewrite {
		return false
	}
	writer, err := control.GetStatus.Ask(ctx, f.shard.JS.Conn(), f.shard.Name, control.None{})
	if err != nil || writer.Fold.Starting || time.Duration(writer.Fold.Behind) >= waited {
		return true
	}
	status, err := f.shard.Status().Open(ctx)
	if err != nil || status.State.LastSeq < writer.StatusSeq { // the writer has yet to notice
		return true
	}
	cursor, err := f.cfg.Projection.Cursor(ctx)
	return err != nil || !streams.LostPlace(status.Confirm(ctx, streams.Mark{Seq: cursor.Seq, Sum: cursor.Chain}))
}
