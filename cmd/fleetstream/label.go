package main

import (
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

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
			c, err := a.client()
			if err != nil {
				return err
			}
			register, err := ask(cmd.Context(), c, control.GetRegistration, args[0])
			if err != nil {
				return err
			}
			labels := map[string]string{}
			maps.Copy(labels, register.Labels)
			maps.Copy(labels, set)
			for _, key := range unset {
				delete(labels, key)
			}
			register.Labels = labels
			if err := a.publish(cmd.Context(), &register); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "cluster %s labelled\n", register.Cluster)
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
