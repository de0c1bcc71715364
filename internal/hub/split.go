package hub

import (
	"context"
	"errors"
	"time"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// splitPatience outlasts most elections.
const splitPatience = 9 * time.Second

// leaveSplitServer moves a connection to another server whenever the log stays out of its reach, until
// ctx ends. A server that is cut off from its cluster still answers pings.
func (h *Hub) leaveSplitServer(ctx context.Context, conn *client.Client) error {
	shard := streams.Shard{JS: conn.JetStream(), Name: h.cfg.Shards[0]}
	for reached := time.Now(); retry.Sleep(ctx, time.Second) == nil; {
		if !shard.Clustered() {
			reached = time.Now() // or not connected
		} else if log, err := shard.Log().Open(ctx); errors.Is(err, streams.ErrNoShard) || err == nil && log.Led() {
			reached = time.Now()
		} else if time.Since(reached) > splitPatience && ctx.Err() == nil {
			h.cfg.Log.Warn().Err(err).Msg("this NATS server does not reach the log; trying another")
			_ = shard.JS.Conn().ForceReconnect() // fails only on a closed connection
			reached = time.Now()
		}
	}
	return nil
}
