package main

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/agent"
)

// holder returns whose credentials the agent has, or with --join is going to have.
func (o *options) holder() (auth.Identity, error) {
	if o.Join != "" {
		if o.Hub.Creds != "" || o.allContexts {
			return auth.Identity{}, misusef("--join cannot go with --creds or --all-contexts")
		}
		o.Hub.Creds = filepath.Join(o.Data, agent.JoinedFile)
	}
	if o.Hub.Creds == "" {
		return auth.Identity{}, nil
	}
	creds, err := auth.ReadCredentials(o.Hub.Creds)
	if o.Join == "" || !errors.Is(err, fs.ErrNotExist) {
		return auth.Claimed(creds.JWT), err
	}
	if creds, err = auth.ReadCredentials(o.Join); err != nil {
		return auth.Identity{}, err
	}
	token := auth.Claimed(creds.JWT)
	switch {
	case token.Role != auth.Joiner:
		return token, misusef("--join: %s is not from 'fleetstream token create'; give credentials to --creds", o.Join)
	case o.Cluster == "":
		return token, misusef("--join needs --cluster")
	}
	return auth.Identity{Role: auth.Site, Name: o.Cluster, Shard: token.Shard}, nil
}
