package cli

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/internal/store/backup"
)

func (a *app) restoreCommand() *cobra.Command {
	cfg := hub.Defaults()
	var force bool
	cmd := &cobra.Command{
		Use:   "restore FILE --data DIR",
		Short: "Fill a data folder from a backup",
		Long: `Fill a data folder from a backup, while no hub runs on it. With --nats, the streams go to that
NATS cluster, and only the keys and the history to the folder.

It refuses a folder or a stream that holds data. With --force, it moves the folder's content into a
subfolder, and deletes streams that are in the way.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg.NATS, cfg.Log = a.ownNATS(cmd), newLogger(a.stderr, "warn")
			if err := cfg.Validate(); err != nil {
				return misuse{err}
			}
			from, err := backup.Open(args[0])
			if err != nil {
				return err
			}
			defer from.Close()
			replaced, err := hub.Restore(cmd.Context(), cfg, from, force)
			if replaced != "" {
				a.notef("what the folder held is now in %s", replaced)
			}
			if err != nil {
				return err
			}
			a.notef("what came after the backup is gone: enroll and revoke again, and restart the agents, or their objects lag until their daily sync")
			a.notef("serve it with %s", serveFlags(from.Manifest))
			_, err = fmt.Fprintf(a.stdout, "restored %s\n", describeBackup(from.Manifest))
			return err
		},
	}
	cmd.Flags().StringVar(&cfg.Data, "data", cfg.Data, "`DIR` for the hub's files")
	cmd.Flags().IntVar(&cfg.Streams.Replicas, "replicas", cfg.Streams.Replicas, "copies of each stream, with --nats")
	cmd.Flags().BoolVar(&force, "force", false, "replace the data that is there")
	return cmd
}

// serveFlags returns the flags without which a hub would leave a part of a backup unused.
func serveFlags(m backup.Manifest) string {
	flags := "--shard " + strings.Join(m.Shards, ",")
	if slices.ContainsFunc(m.Files, func(name string) bool { return path.Dir(name) == auth.KeysDir }) {
		flags += " --auth"
	}
	return flags
}
