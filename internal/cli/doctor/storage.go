package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fleetstream/fleetstream/internal/access/roster"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

func (e *examination) room(name string, fill float64, remedy string) {
	severity := Warn
	if fill > 0.98 {
		severity = Fail
	}
	e.note("room", fill > 0.9, severity, fmt.Sprintf("%s is %.0f%% full", name, 100*fill), remedy)
}

func (e *examination) disk(status control.Status) {
	switch {
	case status.DiskError != "":
		e.note("room", true, Fail, "the hub's disk takes no writes: "+status.DiskError, "free room on it or grow it, and the hub goes on by itself")
	case status.DiskFree > 0:
		e.note("room", status.DiskFree < 1<<30, Warn, fmt.Sprintf("the hub's disk has %.1f GiB free", float64(status.DiskFree)/(1<<30)),
			"grow the disk, or lower --log-size, --status-size, --sql-size and --archive-size")
	}
}

func (e *examination) history(h control.History) {
	if h.Limit > 0 {
		e.room(fmt.Sprintf("the SQL history (%s)", humanize.IBytes(uint64(h.Bytes))), float64(h.Bytes)/float64(h.Limit),
			"give a --sql-size that holds it; the hub trims the oldest history from 80%, but never current state")
	}
	if len(h.Damaged) > 0 {
		e.note("history", true, Warn, "a damaged history was built again from the status stream, and kept as "+strings.Join(h.Damaged, ", "),
			"check the disk, and delete that from the data folder unless you need history that the stream has trimmed")
	}
}

func (e *examination) roster(ctx context.Context, r *control.Roster) {
	if r == nil {
		return
	}
	const mend = "restore a backup, or enroll each again; revoke or remove those that are gone"
	bucket := streams.Bucket(e.shard.JS, roster.Bucket)
	h, err := bucket.Open(ctx)
	switch {
	case err != nil:
		e.note("roster", true, Fail, "cannot open "+bucket.Name+", the roster of credentials", "if it was deleted, restart the hubs, and then "+mend)
		return
	case r.Lost > 0:
		e.note("roster", true, Fail, fmt.Sprintf("the roster has lost the records of %d sites or readers, such as %s", r.Lost, strings.Join(r.Examples, ", ")), mend)
	case h.State.Msgs < uint64(r.Held):
		e.note("roster", true, Fail, fmt.Sprintf("the roster holds %d of the %d records that the hub has read", h.State.Msgs, r.Held), "restart the hub to have them named, and then "+mend)
	default:
		e.note("roster", false, OK, "the roster has lost no record", "")
	}
	e.room(bucket.Name, h.Fill(), "nats stream edit "+bucket.Name+" --max-bytes SIZE")
}
