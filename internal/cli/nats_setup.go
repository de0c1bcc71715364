package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/hub"
)

func (a *app) natsSetupCommand() *cobra.Command {
	data, operatorKey := hub.Defaults().Data, ""
	cmd := &cobra.Command{
		Use:   "nats-setup",
		Short: "Print the accounts that your own NATS cluster needs for enrolment",
		Long: `Print the accounts that your own NATS cluster needs for enrolment.

It makes the hub's keys in --data if there are none, and connects to nothing. What it prints holds
no secret: include it in the configuration of every NATS server, in place of any accounts and
authorization blocks. If your cluster already has an operator, give --operator-key.`,
		Example: `  fleetstream nats-setup --data ./data > fleetstream.conf
  fleetstream serve --data ./data --auth --nats nats://a:4222,nats://b:4222,nats://c:4222 --replicas 3`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			keys, err := a.setUpKeys(data)
			if err != nil {
				return err
			}
			config, err := natsConfig(keys, operatorKey)
			if err != nil {
				return err
			}
			a.notef("Include this in every NATS server's configuration, and run each hub with --auth and a copy of %s/%s.", data, auth.KeysDir)
			_, err = fmt.Fprint(a.stdout, config)
			return err
		},
	}
	cmd.Flags().StringVar(&data, "data", data, "`DIR` for the hub's files")
	cmd.Flags().StringVar(&operatorKey, "operator-key", "", "`FILE` with the seed of your operator's signing key: print only the accounts, signed with it")
	return cmd
}

// setUpKeys also writes admin.creds and the token, which an operator needs before any hub runs.
func (a *app) setUpKeys(data string) (*auth.Keys, error) {
	keys, err := auth.OpenKeys(data)
	if err != nil {
		return nil, err
	}
	ca, err := keys.Trust(a.nats.CA)
	if err == nil {
		_, err = keys.SaveAdmin(false, ca)
	}
	if err == nil {
		_, err = keys.Token()
	}
	return keys, err
}

func natsConfig(keys *auth.Keys, operatorKey string) (string, error) {
	if operatorKey == "" {
		return keys.ServerConfig()
	}
	operator, err := auth.ReadOperator(operatorKey)
	if err != nil {
		return "", err
	}
	accounts, err := keys.Accounts(operator)
	return auth.Preload(accounts), err
}
