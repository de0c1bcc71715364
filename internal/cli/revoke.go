package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
)

func (a *app) revokeCommand() *cobra.Command {
	var reader bool
	cmd := &cobra.Command{
		Use:   "revoke NAME...",
		Short: "End a site's or a reader's credentials",
		Long: `End a site's or a reader's credentials, at once and for good.

The cluster stays in the fleet, and falls silent. 'enroll' gives it new credentials; 'remove' forgets it.`,
		Example: "  fleetstream revoke shop-12\n  fleetstream revoke --reader dashboard",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.forEach(cmd.Context(), names, func(ctx context.Context, name string) error { return a.revoke(ctx, name, reader) })
		},
	}
	cmd.Flags().BoolVar(&reader, "reader", false, "revoke the reader of this name, even if there is such a site")
	return cmd
}

// revoke tries a site first, and then a reader.
func (a *app) revoke(ctx context.Context, name string, onlyReader bool) error {
	roles := []auth.Role{auth.Site, auth.Reader}
	if onlyReader {
		roles = roles[1:]
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	for _, role := range roles {
		found, err := ask(ctx, a.conn, control.Revoke, control.RevokeRequest{Role: role, Name: name})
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
