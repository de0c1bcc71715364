package cli

import (
	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/replay"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// addArchive gives a command that reads the log the flag that source takes.
func addArchive(cmd *cobra.Command, location *string) {
	cmd.Flags().StringVar(location, "archive", "", "read only the archive at this `URL`, with no hub: a folder or s3://BUCKET/PREFIX; off reads only the stream")
}

// source returns where to read the log: by default the hub's archive, and then the stream.
func (a *app) source(location string) (src replay.Source, err error) {
	if location != "" {
		if src.Archive, err = archive.Open(location); err != nil {
			return src, misuse{err}
		}
	}
	if src.Archive != nil && len(a.shards) == 1 {
		src.Shard = streams.Shard{Name: a.shards[0]}
		return src, nil
	}
	c, err := a.client()
	switch {
	case err != nil:
		return src, err
	case location == "":
		return replay.Served(shardOf(c)), nil
	}
	return replay.Source{Shard: shardOf(c)}, nil
}

func (a *app) warnAll(notes []string) {
	for _, note := range notes {
		a.notef("warning: %s", note)
	}
}
