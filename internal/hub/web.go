package hub

import (
	"net/http"

	"github.com/fleetstream/fleetstream/internal/web"
)

// pages returns the web pages, over all shards.
func (h *Hub) pages() http.Handler {
	cfg := web.Config{API: h.api, DB: h.db, Log: h.cfg.Log}
	for _, s := range h.shards {
		cfg.Shards = append(cfg.Shards, web.Shard{Name: s.Name, Fleet: s.live.Fleet, Stale: s.liveStale, HistoryStale: s.historyStale})
	}
	return web.New(cfg)
}

// historyStale returns an error if this hub feeds the database, and is behind with that.
func (s *shard) historyStale() error {
	for _, l := range s.status().Projections {
		if l.Name == historyFeed {
			return l.Stale()
		}
	}
	return nil
}
