// Package auth says who may do what: a hub's keys, the credentials that it issues, the subjects that
// each role may use, and TLS. Who is enrolled at present is package roster's business.
package auth

import (
	"errors"
	"fmt"

	"github.com/fleetstream/fleetstream/events"
)

// Role is what credentials are for.
type Role string

// The roles. Credentials that no hub issued have none.
const (
	Admin  Role = "admin"
	Site   Role = "site"
	Reader Role = "reader"
)

// Identity is the holder of credentials.
type Identity struct {
	Role Role   `json:"role"`
	Name string `json:"name"`
	// Shard is where a site lives. Readers and the admin span all shards.
	Shard string `json:"shard,omitempty"`
	// Key is the holder's public nkey.
	Key string `json:"key"`
}

// Inbox returns the prefix of the subjects on which a site or a reader alone is answered.
func (id Identity) Inbox() string {
	return "_FLEET." + string(id.Role) + "." + events.ClusterToken(id.Name)
}

// StockInbox is where NATS clients expect answers unless they are given a prefix.
const StockInbox = "_INBOX.>"

// Permissions are the subjects that a connection may use within its own account.
type Permissions struct {
	Publish, Subscribe []string
}

// Permissions returns a site's or a reader's permissions. The admin has no limits.
func (id Identity) Permissions() Permissions {
	switch id.Role {
	case Site:
		return Permissions{
			Publish:   []string{"fleet." + id.Shard + ".in." + events.ClusterToken(id.Name) + ".*", BatchSubject(id.Shard, id.Name)},
			Subscribe: []string{id.Inbox() + ".>"},
		}
	case Reader:
		return Permissions{
			Publish:   []string{"$JS.API.>", "$JS.ACK.>", "fleet.*.hub.*"},
			Subscribe: []string{id.Inbox() + ".>", StockInbox, LiveStatus},
		}
	}
	return Permissions{}
}

// BatchSubject is where a site sends many entries in one message. No stream listens there, so
// that a hub with no gate cannot store a batch as if it were an entry.
func BatchSubject(shard, cluster string) string {
	return "fleet." + shard + ".parcel." + events.ClusterToken(cluster)
}

// MayPublish returns why the holder can never append an entry to a shard, or nil.
func (id Identity) MayPublish(shard string, e events.Entry) error {
	t := e.Payload.EntryType()
	switch {
	case id.Role == Reader:
		return errors.New("a reader's credentials can write nothing")
	case id.Role != Site:
		return nil
	case t.Channel() != events.ChannelAgent:
		return fmt.Errorf("the credentials of site %s cannot write a %s entry; that takes admin.creds", id.Name, t)
	case e.Cluster != id.Name:
		return fmt.Errorf("the credentials of site %s cannot write for cluster %s", id.Name, e.Cluster)
	case shard != id.Shard:
		return fmt.Errorf("site %s is enrolled in shard %s, not %s", id.Name, id.Shard, shard)
	}
	return nil
}

// MayReport returns why the holder can never report on a cluster, or nil.
func (id Identity) MayReport(shard, cluster string) error {
	return id.MayPublish(shard, events.Entry{Cluster: cluster, Payload: &events.Probe{}})
}
