package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fleetstream/fleetstream/internal/access/roster"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// The chores here keep what is derived from the status stream whole and within its size. Each runs until ctx ends.

// historyState is what the chores know of the database.
type historyState struct {
	bytes atomic.Int64
	// mending is set from before a damaged file is replaced until every shard's feed knows.
	mending atomic.Bool
}

// fedShards returns the shards whose history this hub writes.
func (h *Hub) fedShards() (fed []*shard) {
	for _, s := range h.shards {
		if p := s.engine.Progress(); !p.Settled.IsZero() && (p.Writer || !h.db.Shared()) {
			fed = append(fed, s)
		}
	}
	return fed
}

// trimHistory applies --sql-retention.
func (h *Hub) trimHistory(ctx context.Context) error {
	for retry.Sleep(ctx, min(max(h.cfg.SQLAge/10, time.Second), time.Hour)) == nil {
		for _, s := range h.fedShards() {
			// One clock that runs ahead is not enough to delete history.
			horizon := query.Earlier(s.engine.Progress().Settled, time.Now()).Add(-h.cfg.SQLAge)
			if err := h.db.Trim(ctx, s.Name, horizon); err != nil && ctx.Err() == nil {
				s.log.Warn().Err(err).Msg("history is kept longer than --sql-retention")
			}
		}
	}
	return nil
}

// boundHistory applies --sql-size. Its default spares a history that is larger when the hub starts,
// so that an upgrade deletes nothing unasked.
func (h *Hub) boundHistory(ctx context.Context) error {
	const trimFrom, trimTo = 0.8, 0.7
	limit, spared, measured, trimming := h.historySize().Limit, false, false, false
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; {
		began := time.Now()
		size, err := h.db.Size(ctx, h.cfg.Shards, limit/2)
		if pause = max(time.Second, 20*time.Since(began)); err != nil {
			pause = time.Second // the feed reports it
			continue
		}
		h.history.bytes.Store(size)
		fill := float64(size) / float64(limit)
		spared, measured = h.cfg.SQLBytes == 0 && fill > 1 && (spared || !measured), true
		if trimming = !spared && (fill > trimFrom || trimming && fill > trimTo); trimming && h.trimOldest(ctx) {
			pause = 0
		}
	}
	return nil
}

func (h *Hub) trimOldest(ctx context.Context) bool {
	var names []string
	for _, s := range h.fedShards() {
		names = append(names, s.Name)
	}
	trimmed, err := h.db.TrimOldest(ctx, names)
	if err != nil && ctx.Err() == nil {
		h.cfg.Log.Warn().Err(err).Msg("cannot keep history within --sql-size")
	}
	return trimmed
}

func (h *Hub) historySize() control.History {
	return control.History{Bytes: h.history.bytes.Load(), Limit: cmp.Or(h.cfg.SQLBytes, DefaultSQLBytes)}
}

// scrubHistory first leaves the processors to the start, for half a minute at most.
func (h *Hub) scrubHistory(ctx context.Context) error {
	starting := func(s *shard) bool { return s.stale(s.bucket) != nil || s.liveStale() != nil }
	for began := time.Now(); slices.ContainsFunc(h.shards, starting) && time.Since(began) < 30*time.Second; {
		if retry.Sleep(ctx, 100*time.Millisecond) != nil {
			return nil
		}
	}
	for at := time.Now(); retry.Sleep(ctx, time.Until(at)) == nil; {
		began := time.Now()
		_ = h.db.Scrub(ctx) // the database notes damage, and the feed reports the rest
		at = retry.Seldom(began)
	}
	return nil
}

func (h *Hub) historyDamage() error {
	if h.history.mending.Load() {
		return sqlstore.ErrDamaged
	}
	return h.db.Damage()
}

// mendHistory replaces a damaged SQLite file with what the status stream gives.
func (h *Hub) mendHistory(ctx context.Context) error {
	for retry.Sleep(ctx, 250*time.Millisecond) == nil {
		damage := h.db.Damage()
		if damage == nil {
			continue
		}
		h.history.mending.Store(true)
		path, err := h.db.SetAside(ctx)
		for i := 0; err == nil && i < len(h.shards); i++ {
			err = h.shards[i].history.Rebuild(ctx)
		}
		h.history.mending.Store(false)
		h.cfg.Log.Error().Err(errors.Join(damage, err)).Str("keptAs", path).Msg("building history again from the status stream")
		_ = retry.Sleep(ctx, 5*time.Second)
	}
	return nil
}

// keepBucket creates the KV bucket if it is gone, and builds it again if it has lost keys.
func (s *shard) keepBucket(ctx context.Context) {
	for retry.Sleep(ctx, 2*time.Second) == nil {
		s.checkBucket(ctx, false)
	}
}

// scrubBucket looks for the losses that the server has not come across. The projection does so as it starts.
func (s *shard) scrubBucket(ctx context.Context) {
	const least = 20 * time.Second
	for pause := least; retry.Sleep(ctx, pause) == nil; {
		began := time.Now()
		s.checkBucket(ctx, true)
		pause = max(least, 4*time.Since(began)) // a scrub takes a twentieth of a processor
	}
}

func (s *shard) checkBucket(ctx context.Context, scrub bool) {
	built := !s.bucket.Progress().Fresh.IsZero()
	lost, err := state.LostKeys(ctx, s.Shard, scrub && built)
	if errors.Is(err, streams.ErrNoShard) && !scrub {
		lost = s.engine.Prepare(ctx) == nil
	}
	if lost && built {
		s.log.Error().Err(s.bucket.Rebuild(ctx)).Msg("the KV bucket has lost keys; building it again")
	}
}

func (s *shard) measureBuckets(ctx context.Context) {
	buckets := map[string]streams.Stream{"kv": s.State(), "snapshots": s.Checkpoints(), "roster": streams.Bucket(s.JS, roster.Bucket)}
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; pause = 5 * time.Second {
		fills := map[string]float64{}
		for name, bucket := range buckets {
			if h, err := bucket.Open(ctx); err == nil {
				fills[name] = h.Fill()
			}
		}
		s.fills.Store(&fills)
	}
}
