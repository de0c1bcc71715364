package cli

import (
	"context"
	"time"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
)

// getCredentials asks one hub, since all shards share the roster.
func getCredentials(ctx context.Context, a *app, q request, clients []*client.Client) error {
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return stamp(t)
	}
	return listCredentials(ctx, a, q, clients[0], control.GetCredentials, "NAME ROLE SHARD STATE SINCE UNTIL LAST-USED KEY | TOKEN", func(c control.Credential) []string {
		if c.OldCA {
			c.State += ",OldCA"
		}
		if q.output == formatTable {
			c.Key = c.Key[:min(len(c.Key), 10)]
		}
		return []string{c.Name, string(c.Role), c.Shard, string(c.State), when(c.Since), when(c.Until), when(c.LastUsed), c.Key, c.Token}
	})
}

func listCredentials(ctx context.Context, a *app, q request, c *client.Client, call control.List[control.Credential], headings string, row func(control.Credential) []string) error {
	all, err := call.Ask(ctx, c.JetStream().Conn(), c.Shard())
	if err != nil {
		return err
	}
	var found list[item[control.Credential]]
	for _, held := range all {
		if q.name == "" || held.Name == q.name {
			found.Items = append(found.Items, item[control.Credential]{Value: held})
		}
	}
	if q.allShards = true; q.name != "" && len(found.Items) == 0 {
		return a.notFound(q)
	}
	return printList(a, q, found, headings, row)
}
