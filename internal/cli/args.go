package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
)

// showUsage makes a command, and those beneath it, answer wrong arguments with its form.
func showUsage(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return fmt.Errorf("%s given, and the form is: %s", counted(len(args), "argument was", "arguments were"), cmd.UseLine())
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		showUsage(sub)
	}
}

// exclude makes it a misuse to give a flag beside any of some others.
func exclude(cmd *cobra.Command, flag string, others ...string) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(others, cmd.Flags().Changed); i >= 0 && cmd.Flags().Changed(flag) {
			return misusef("--%s cannot go with --%s", flag, others[i])
		}
		if earlier != nil {
			return earlier(cmd, args)
		}
		return nil
	}
}

// clusterArg returns the cluster that the first argument names, or "" if there is none.
func clusterArg(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	if err := events.ValidateClusterName(args[0]); err != nil {
		return "", misuse{err}
	}
	return args[0], nil
}
