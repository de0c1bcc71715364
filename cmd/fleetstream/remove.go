package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/auth"
	"github.com/fleetstream/fleetstream/internal/control"
)

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME...",
		Short: "Forget clusters",
		Long:  "Forget clusters, with their labels, objects, services and nodes. Their history stays.\n\nA site's credentials are revoked too.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, name := range names {
				if err := a.remove(cmd.Context(), name); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (a *app) remove(ctx context.Context, name string) error {
	c, err := a.client()
	if err != nil {
		return err
	}
	// Revoking comes first, or the site's next probe would bring the cluster back.
	enrolled, err := ask(ctx, c, control.Revoke, control.RevokeRequest{Role: auth.Site, Name: name, Forget: true})
	if err != nil {
		return err
	}
	if _, err := ask(ctx, c, control.GetRegistration, name); err != nil && !enrolled {
		return err
	}
	if err := a.publish(ctx, &events.Remove{Cluster: name}); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "cluster %s removed\n", name)
	return err
}
