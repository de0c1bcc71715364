package gate

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/internal/access/auth"
)

const (
	// A key is cut off at maxStrikes requests that were of no use to the log, less strikesForgiven a second.
	maxStrikes, strikesForgiven = 60_000, 200
	// maxAnswers bounds those that wait to be sent. It has room for all that one key gets before it is cut off.
	maxAnswers = 64 << 10
)

// later has an answer sent for the subscription, which must never wait for the connection. A flood comes in
// faster than answers go out: it would pile up ahead of other sites' entries, and be counted too late.
func (g *Gate) later(answer func()) {
	select {
	case g.answers <- answer:
	default: // a site that hears nothing asks again
	}
}

// sendAnswers returns once the subscription has ended.
func (g *Gate) sendAnswers() {
	for send := range g.answers {
		send()
	}
}

// turnAway refuses a request as it arrives, and holds that against its sender.
func (g *Gate) turnAway(from auth.Identity, m *nats.Msg, no *refusal) {
	reply := m.Reply
	g.later(func() { g.refuse(reply, no) })
	if no != revoked {
		g.strike(from, m, no.wait)
	}
}

// strike counts a request that stored nothing, and whose sender was told to wait so long, or 0.
func (g *Gate) strike(from auth.Identity, m *nats.Msg, wait time.Duration) {
	r := g.records[from.Key]
	cutOff := r.strike(wait, len(m.Data), time.Now())
	g.records[from.Key] = r
	if cutOff {
		g.cfg.Log.Warn().Str("role", string(from.Role)).Str("name", from.Name).Str("subject", m.Subject).
			Msg("this sender goes on whatever it is told, and is cut off")
		go g.cfg.CutOff(from.Key)
	}
}

// record is what is held against one key.
type record struct {
	strikes float64
	// counted is when strikes last changed, and retryAt when the sender was told to ask again.
	counted, retryAt time.Time
}

// strike notes a request of so many bytes, and reports whether its sender must be cut off for it.
// One that has waited as it was told could not have known better.
func (r *record) strike(wait time.Duration, bytes int, now time.Time) (cutOff bool) {
	if wait > 0 && !now.Before(r.retryAt) {
		r.retryAt = now.Add(wait)
		return false
	}
	left := max(0, r.strikes-now.Sub(r.counted).Seconds()*strikesForgiven)
	if r.strikes, r.counted = left+float64(1+bytes>>10), now; r.strikes < maxStrikes {
		return false
	}
	r.strikes = 0
	return true
}
