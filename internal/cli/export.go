package cli

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/ingest/input"
)

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		Short:   "Print the log, one JSON entry a line",
		Long:    "Print the log, one JSON entry a line. An untrimmed log replays from that file to the same events.",
		Example: "  fleetstream export > log.jsonl\n  fleetstream replay -f log.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			out, first := bufio.NewWriterSize(a.stdout, 64<<10), true
			for rec, err := range c.ReadLog(cmd.Context(), 0) {
				if first && rec.Seq > 1 {
					a.notef("warning: the log was trimmed, and begins at entry %d of %s", rec.Seq, stamp(rec.Time))
				}
				if first = false; err == nil {
					err = input.Export(out, rec)
				}
				if err != nil {
					return errors.Join(err, out.Flush())
				}
			}
			return out.Flush()
		},
	}
}
