package hub

import (
	"github.com/fleetstream/fleetstream/internal/projections/live"
)

// observe adds the projection that metrics, alerts and the web page read.
func (h *Hub) observe(s *shard) {
	s.live = live.New()
	s.liveFeed = s.addFeed(feed{name: "live"}, s.live.FeedConfig())
}
