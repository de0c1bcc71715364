package cli

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/input"
	"github.com/fleetstream/fleetstream/internal/store/replay"
)

func (a *app) exportCommand() *cobra.Command {
	var location string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the log, one JSON entry a line",
		Long: `Print the log, from the archive into the stream, one JSON entry a line. A log that is kept from
its beginning replays from that file to the same events.`,
		Example: "  fleetstream export > log.jsonl\n  fleetstream replay -f log.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			src, err := a.source(location)
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(a.stdout, 64<<10)
			var failed error
			err = replay.All(cmd.Context(), src, func(note string) { a.notef("warning: %s", note) }, func(rec events.Record) bool {
				failed = input.Export(out, rec)
				return failed == nil
			})
			return errors.Join(err, failed, out.Flush())
		},
	}
	addArchive(cmd, &location)
	return cmd
}
