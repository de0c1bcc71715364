package api

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/processors"
)

// settingsPaths holds the path of each type of setting.
var settingsPaths = map[events.EntryType]string{events.EntryPolicy: "/v1/policies", events.EntryMaintenance: "/v1/maintenance"}

// Settings is all policies, or all maintenance windows. Its items are entries, each with one more field, shard.
type Settings struct {
	List
	// Reset is the last reset since At. Changes before it may be unknown, and then show as if made by At.
	Reset time.Time `json:"reset,omitzero"`
}

// Settings returns those of one type. Past ones are the present ones, with every change since undone.
func (s *Server) Settings(ctx context.Context, kind events.EntryType, q Query) (Settings, error) {
	meta, err := s.statusAt(ctx, q)
	if err != nil {
		return Settings{}, err
	}
	answer := Settings{List: List{Meta: meta, Items: []json.RawMessage{}}}
	if !q.At.IsZero() {
		answer.At = query.Earlier(q.At, meta.Time)
	}
	shards, _ := s.shards(q) // statusAt has checked them
	for _, shard := range shards {
		held, seq, err := presentSettings(shard, kind)
		if err == nil && !q.At.IsZero() {
			err = s.readThrough(ctx, shard.Name, seq, func(v *sqlstore.View) error {
				answer.covers(shard.Name, v.SeqAt(q.At))
				reset, err := query.Undo(held, kind, v.SettingsChangedSince(q.At))
				answer.Reset = query.Later(answer.Reset, reset)
				return err
			})
		}
		if err != nil {
			return Settings{}, err
		}
		for _, name := range slices.Sorted(maps.Keys(held)) {
			text, _ := json.Marshal(held[name]) // it was decoded from an entry
			answer.add(shard.Name, string(text))
		}
	}
	return answer, nil
}

// presentSettings returns the fold's by name, and its last event.
func presentSettings(shard Shard, kind events.EntryType) (held map[string]events.Payload, seq uint64, err error) {
	held = map[string]events.Payload{}
	err = shard.Inspect(func(f *processors.Fold) {
		seq = f.Position().StatusSeq
		if kind == events.EntryPolicy {
			for _, p := range f.Policies() {
				held[p.Name] = &p
			}
			return
		}
		for _, w := range f.Windows() {
			held[w.Name] = &w
		}
	})
	return held, seq, err
}

// readThrough calls use once history holds every event up to seq.
func (s *Server) readThrough(ctx context.Context, shard string, seq uint64, use func(*sqlstore.View) error) error {
	patience, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		extent, err := s.cfg.DB.Extent(ctx, shard)
		switch {
		case err != nil:
			return err
		case extent.Cursor.Seq >= seq:
			return s.cfg.DB.Read(ctx, shard, use)
		case retry.Sleep(patience, 10*time.Millisecond) != nil:
			return fmt.Errorf("the history of shard %s is behind", shard)
		}
	}
}

// Settings returns the answer of Server.Settings.
func (c Client) Settings(ctx context.Context, kind events.EntryType, q Query) (Settings, error) {
	return get[Settings](ctx, c, settingsPaths[kind], q.values("", ""))
}
