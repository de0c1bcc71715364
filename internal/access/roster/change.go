package roster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Check refuses a site that is enrolled in another shard, revoked or not. It returns the names whose
// working credentials Enroll would end.
func (r *Roster) Check(ctx context.Context, ids []auth.Identity) (replaced []string, err error) {
	if err := r.Sync(ctx); err != nil {
		return nil, err
	}
	if h, err := r.stream.Open(ctx); err != nil || h.Fill() > 0.95 { // the rest is for revoking
		return nil, cmp.Or(err, fmt.Errorf("the roster is full; run 'nats stream edit %s --max-bytes SIZE'", r.stream.Name))
	}
	for _, id := range ids {
		old := r.record(id.Role, id.Name)
		if err := old.admits(id); err != nil {
			return nil, err
		}
		if old.Key != "" && old.Revoked.IsZero() {
			replaced = append(replaced, id.Name)
		}
	}
	return replaced, nil
}

func (old record) admits(id auth.Identity) error {
	if old.Key != "" && old.Shard != id.Shard {
		return fmt.Errorf("cluster %s lives in shard %s; remove it there first", id.Name, old.Shard)
	}
	return nil
}

// Enroll makes each identity's key the only good one of its name: for all of them, or for none.
// Check must come first.
func (r *Roster) Enroll(ctx context.Context, ids []auth.Identity) error {
	var writes []*nats.Msg
	for _, id := range ids {
		old := r.record(id.Role, id.Name)
		if err := old.admits(id); err != nil {
			return err
		}
		write, err := old.successor(Member{Format: format, Identity: id, Enrolled: time.Now().UTC()})
		if err != nil {
			return err
		}
		writes = append(writes, write)
	}
	return r.write(ctx, writes...)
}

// Revoke ends a member's credentials, and returns who that was. With forget, it frees the name
// for any shard. It returns the zero Identity if there is no such member.
func (r *Roster) Revoke(ctx context.Context, who auth.Identity, forget bool) (auth.Identity, error) {
	if err := r.Sync(ctx); err != nil {
		return auth.Identity{}, err
	}
	old := r.record(who.Role, who.Name)
	if old.Key == "" {
		return auth.Identity{}, r.writeOff(ctx, who, old)
	}
	if forget && old.Shard != who.Shard {
		return auth.Identity{}, nil
	}
	revoked := old.Member
	if revoked.Revoked.IsZero() {
		revoked.Revoked = time.Now().UTC()
	}
	write, err := old.successor(revoked)
	if err != nil {
		return auth.Identity{}, err
	}
	if forget {
		write.Data = nil
		write.Header.Set("KV-Operation", "DEL")
	}
	return old.Identity, r.write(ctx, write)
}

// writeOff deletes a member whose record was lost, so that no hub misses it any longer.
func (r *Roster) writeOff(ctx context.Context, who auth.Identity, old record) error {
	marker := &nats.Msg{Subject: subject(who.Role, who.Name), Header: expecting(old.seq)}
	marker.Header.Set("KV-Operation", "DEL")
	r.mu.RLock()
	lost := r.lost(marker.Subject)
	r.mu.RUnlock()
	if !lost {
		return nil
	}
	return r.write(ctx, marker)
}

// successor returns a write that fails if another hub has changed the record meanwhile.
func (old record) successor(m Member) (*nats.Msg, error) {
	data, err := json.Marshal(m)
	return &nats.Msg{Subject: subject(m.Role, m.Name), Data: data, Header: expecting(old.seq)}, err
}

func expecting(seq uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(seq, 10)}}
}

func (r *Roster) write(ctx context.Context, writes ...*nats.Msg) error {
	if _, err := streams.Append(ctx, r.cfg.JS.Conn(), streams.Route(r.cfg.JS, writes...)); err != nil {
		return fmt.Errorf("write the roster: %w", err)
	}
	return r.Sync(ctx)
}

// Agree makes sure that all hubs have the same keys, by the public key of the first to come.
func (r *Roster) Agree(ctx context.Context, operator string) error {
	type stamp struct {
		Format   int    `json:"format"`
		Operator string `json:"operator"`
	}
	const hubs = prefix + "hubs"
	h, err := r.stream.Open(ctx)
	if err != nil {
		return err
	}
	m, err := h.Latest(ctx, hubs)
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	if len(m.Data) == 0 {
		if m.Data, err = json.Marshal(stamp{format, operator}); err == nil {
			_, err = streams.Append(ctx, r.cfg.JS.Conn(), streams.Route(r.cfg.JS, &nats.Msg{Subject: hubs, Data: m.Data, Header: expecting(m.Seq)}))
		}
		return err
	}
	var first stamp
	if json.Unmarshal(m.Data, &first) != nil || first.Operator != operator {
		return fmt.Errorf("%w: another hub on this NATS has other keys; copy its %s folder and %s into this hub's data folder, or if they are lost, run 'nats kv del %s hubs'",
			ErrUnusable, auth.KeysDir, auth.TokenFile, Bucket)
	}
	return nil
}
