package roster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/batch"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

const (
	usagePrefix = prefix + "used."
	// usageGrain is how far the stored time of a key's last use may be behind a hub's own.
	usageGrain = time.Hour
)

// Usage is what the hubs have seen of a key.
type Usage struct {
	At time.Time `json:"at"`
	// Trust is the digest of the authorities that its holder last said it has, at Told.
	Trust string    `json:"trust,omitempty"`
	Told  time.Time `json:"told,omitzero"`

	stored time.Time
}

// storedUsage is the record of one member's keys.
type storedUsage struct {
	Keys map[string]Usage `json:"keys"`
}

type usageBook struct {
	mu    sync.Mutex
	byKey map[string]Usage
	// due holds, by key, those whose usage is to be stored.
	due map[string]auth.Identity
}

// Use notes that a key is being used.
func (r *Roster) Use(id auth.Identity) { r.usage.note(id, "") }

// Trusts notes which certificate authorities a key's holder has.
func (r *Roster) Trusts(id auth.Identity, digest string) { r.usage.note(id, digest) }

// Usage returns what is known of a key's use.
func (r *Roster) Usage(key string) Usage {
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	return r.usage.byKey[key]
}

func (b *usageBook) note(id auth.Identity, trust string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	u := b.byKey[id.Key]
	u.At = time.Now().UTC()
	if trust != "" && trust != u.Trust {
		u.Trust, u.Told, u.stored = trust, u.At, time.Time{}
	}
	if u.At.Sub(u.stored) > usageGrain {
		u.stored, b.due[id.Key] = u.At, id
	}
	b.byKey[id.Key] = u
}

// merge takes in what any hub has stored.
func (b *usageBook) merge(data []byte) {
	var record storedUsage
	_ = json.Unmarshal(data, &record) // a damaged one is written again
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, stored := range record.Keys {
		u := b.byKey[key]
		if stored.At.After(u.At) {
			u.At, u.stored = stored.At, stored.At
		}
		if stored.Told.After(u.Told) {
			u.Trust, u.Told = stored.Trust, stored.Told
		}
		b.byKey[key] = u
	}
}

func (b *usageBook) takeDue() []auth.Identity {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := slices.Collect(maps.Values(b.due))
	b.due = map[string]auth.Identity{}
	return due
}

// StoreUsage shares with the other hubs, and with this one's next run, until ctx ends.
func (r *Roster) StoreUsage(ctx context.Context) error {
	var due []auth.Identity
	for retry.Sleep(ctx, 2*time.Second) == nil {
		if len(due) == 0 {
			due = r.usage.takeDue()
		}
		for len(due) > 0 {
			n := min(len(due), batch.MaxEntries)
			if err := r.storeUsage(ctx, due[:n]); err != nil {
				r.cfg.Log.Debug().Err(err).Msg("cannot store when credentials were used")
				break
			}
			due = due[n:]
		}
	}
	return nil
}

func (r *Roster) storeUsage(ctx context.Context, ids []auth.Identity) error {
	var writes []*nats.Msg
	for _, id := range ids {
		record := storedUsage{map[string]Usage{id.Key: r.Usage(id.Key)}}
		for _, k := range r.Get(id.Role, id.Name).Keys(time.Now()) {
			record.Keys[k.Key] = r.Usage(k.Key)
		}
		data, err := json.Marshal(record)
		if err != nil {
			return err
		}
		writes = append(writes, &nats.Msg{Subject: usagePrefix + keyOf(id.Role, id.Name), Data: data})
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := streams.Append(ctx, r.cfg.JS.Conn(), streams.Route(r.cfg.JS, writes...))
	return err
}
