package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
)

func (a *app) revokeCommand() *cobra.Command {
	var reader, operator bool
	cmd := &cobra.Command{
		Use:   "revoke NAME...",
		Short: "End a site's, a reader's or an operator's credentials",
		Long: `End a site's, a reader's or an operator's credentials, at once and for good.

The cluster stays in the fleet, and falls silent. 'enroll' gives it new credentials; 'remove' forgets it.`,
		Example: "  fleetstream revoke shop-12\n  fleetstream revoke --operator night-shift",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			roles := []auth.Role{auth.Site, auth.Reader, auth.Operator}
			if reader || operator {
				roles = []auth.Role{roleOf(reader, operator)}
			}
			return a.forEach(cmd.Context(), names, func(ctx context.Context, name string) error { return a.revoke(ctx, name, roles...) })
		},
	}
	cmd.Flags().BoolVar(&reader, "reader", false, "revoke the reader of this name, even if there is such a site")
	cmd.Flags().BoolVar(&operator, "operator", false, "revoke the operator of this name, even if there is such a site or reader")
	exclude(cmd, "reader", "operator")
	return cmd
}

// roleOf returns the role that the flags --reader and --operator name.
func roleOf(reader, operator bool) auth.Role {
	switch {
	case reader:
		return auth.Reader
	case operator:
		return auth.Operator
	}
	return auth.Site
}

// revoke ends the credentials of the first role that has the name.
func (a *app) revoke(ctx context.Context, name string, roles ...auth.Role) error {
	for _, role := range roles {
		found, err := askAdmin(ctx, a, control.Revoke, control.RevokeRequest{Role: role, Name: name})
		if err != nil {
			return err
		}
		if found {
			_, err = fmt.Fprintf(a.stdout, "%s %s revoked\n", role, name)
			return err
		}
	}
	return fmt.Errorf("%q is not enrolled", name)
}
