package outbox

import (
	"context"
	"time"
)

const (
	beat = time.Second
	// overdue is the number of beats without an acknowledgement after which the link is pinged.
	overdue = 4
	// A ping waits behind whatever is being sent, so patience grows until a slow link gets it through.
	firstPatience, maxPatience = 6 * time.Second, 5 * time.Minute
)

// watch redials a link that has died without a word. It pings only when an acknowledgement is
// overdue: regular pings that were as quick to notice would add half again to an idle site's traffic.
func (s *sender) watch(ctx context.Context) {
	patience := firstPatience
	for ctx.Err() == nil {
		await(ctx, time.After(beat))
		if s.delivered.Swap(false) {
			patience = firstPatience
		}
		n := s.unanswered.Load()
		if n == 0 || !s.link.Conn.IsConnected() || !s.unanswered.CompareAndSwap(n, n+1) || n%overdue != 0 {
			continue
		}
		if s.silent(ctx, patience) {
			s.cfg.Log.Warn().Stringer("waited", patience).Msg("the hub does not answer; reconnecting")
			patience = min(2*patience, maxPatience)
			_ = s.link.Conn.ForceReconnect() // fails only on a closed connection, which Run reports
		} else if movesOn(n) && s.clustered() && !s.delivered.Load() {
			s.cfg.Log.Warn().Msg("the NATS server answers, and the hub does not; trying another server")
			_ = s.link.Conn.ForceReconnect()
		}
	}
}

// movesOn reports whether to leave a server after so many beats, since it may be split off from its cluster.
// The first tries come after an election's time and within a site's silence limit; later ones are rare.
func movesOn(beats int64) bool { return beats == 12 || beats == 20 || beats == 28 || beats%64 == 0 }

func (s *sender) silent(ctx context.Context, patience time.Duration) bool {
	ping, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.link.Conn.FlushWithContext(ping) != nil && ping.Err() != nil && ctx.Err() == nil && !s.delivered.Load()
}

func (s *sender) clustered() bool { return s.link.Clustered != nil && s.link.Clustered() }
