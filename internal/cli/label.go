package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
)

func (a *app) labelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "label NAME KEY=VALUE|KEY- ...",
		Short:   "Set or remove labels of a cluster",
		Long:    "Set or remove labels of a cluster. Its other labels and its spec stay as they are.",
		Example: "  fleetstream label shop-12 carrier=lte pilot-",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, unset, err := parseLabelChanges(args[1:])
			if err != nil {
				return err
			}
			if err := events.Validate(&events.Register{Cluster: args[0], Labels: set}); err != nil {
				return misuse{err}
			}
			c, err := a.client()
			if err != nil {
				return err
			}
			if _, err := ask(cmd.Context(), c, control.Relabel, control.RelabelRequest{Cluster: args[0], Set: set, Unset: unset}); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "cluster %s labelled\n", args[0])
			return err
		},
	}
}

func parseLabelChanges(args []string) (set map[string]string, unset []string, err error) {
	set = map[string]string{}
	for _, arg := range args {
		if key, value, ok := strings.Cut(arg, "="); ok {
			set[key] = value
		} else if key, ok := strings.CutSuffix(arg, "-"); ok {
			unset = append(unset, key)
		} else {
			return nil, nil, misusef("%q must be KEY=VALUE to set a label, or KEY- to remove one", arg)
		}
	}
	return set, unset, nil
}
