package hub

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/internal/store/streams"
	"github.com/fleetstream/fleetstream/projections"
)

const (
	// historyFile is the SQLite database in the data folder.
	historyFile = "history.db"
	historyPace = 100 * time.Millisecond
)

// openHistory gives each shard its SQL projection, and builds the API on them. Only a SQLite file
// of a newer release stops the hub: the feeds report all other trouble, and try again.
func (h *Hub) openHistory() (err error) {
	if h.cfg.SQL != "" {
		h.db, err = sqlstore.OpenPostgres(h.cfg.SQL)
	} else {
		h.db, err = sqlstore.OpenSQLite(filepath.Join(h.cfg.Data, historyFile))
	}
	if err != nil {
		return err
	}
	h.onClose(func() { _ = h.db.Close() })
	if !h.db.Shared() {
		if err := h.db.Migrate(context.Background()); errors.Is(err, sqlstore.ErrNewerSchema) {
			return err
		}
	}
	cfg := api.Config{DB: h.db, Log: h.cfg.Log}
	for _, s := range h.shards {
		s.history = s.addProjection(projection{name: "sql", shared: h.db.Shared(), stored: true, loss: s.historyLoss, damage: h.historyDamage},
			projections.Config{Projection: s.backfilled(h.db.Projection(s.Name)), Pace: historyPace})
		cfg.Shards = append(cfg.Shards, api.Shard{Shard: s.Shard, LogTime: s.logTime, Fleet: s.live.Fleet, Stale: s.liveStale, HistoryStale: func() error { return s.stale(s.history) }, Inspect: s.engine.Inspect, Archive: s.archive.store})
	}
	h.api = api.New(cfg)
	return nil
}

func (s *shard) logTime(ctx context.Context) (time.Time, time.Duration) {
	s.catchUpBriefly(ctx)
	p := s.engine.Progress()
	return p.Settled, p.Age()
}

// historyLoss says what the database holds that the status stream and the archive cannot give it again, or "".
func (s *shard) historyLoss(ctx context.Context) (loss string, err error) {
	status, err := s.Status().Open(ctx)
	if err != nil {
		return "", err
	}
	begins, err := trimmedUntil(ctx, status)
	if err == nil && !begins.IsZero() {
		begins, err = s.refoldsFrom(ctx, begins)
	}
	if err != nil {
		return "", err
	}
	err = s.hub.db.Read(ctx, s.Name, func(v *sqlstore.View) error {
		switch held := v.Extent(); {
		case held.Oldest.IsZero():
		case !begins.IsZero() && (held.Whole || held.Oldest.Before(begins)):
			loss = fmt.Sprintf("the history from %s to %s (%d rows), which was trimmed from the status stream and cannot all be replayed",
				held.Oldest.Format(time.RFC3339), begins.Format(time.RFC3339), v.Count(begins))
		case held.Restarted.After(held.Oldest):
			loss = "whatever events the status stream lost before " + held.Restarted.Format(time.RFC3339)
		case status.State.NumDeleted > 0 || streams.LostPlace(status.Confirm(ctx, streams.Mark{Seq: held.Cursor.Seq, Sum: held.Cursor.Chain})):
			loss = "the history since " + held.Oldest.Format(time.RFC3339) + ", of which the status stream has lost a part"
		}
		return nil
	})
	return loss, err
}

// trimmedUntil returns the time of the first event of a status stream that was trimmed, or zero.
func trimmedUntil(ctx context.Context, status streams.Handle) (time.Time, error) {
	if status.State.FirstSeq <= 1 {
		return time.Time{}, nil
	}
	m, err := status.Get(ctx, status.State.FirstSeq)
	if err != nil {
		return time.Time{}, err
	}
	return state.Decode(m).Head().Time, nil
}

// copyHistory puts a consistent copy of the SQLite file in dir. PostgreSQL has backups of its own.
func (h *Hub) copyHistory(ctx context.Context, dir string) error {
	if h.db.Shared() {
		return nil
	}
	return h.db.CopyTo(ctx, filepath.Join(dir, historyFile))
}
