// Package doctor examines a shard and the NATS server beneath it, and says how to mend what is wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Result is how a check came out.
type Result string

// A warning is something to mend before it fails.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

type examination struct {
	shard    streams.Shard
	findings []Finding
}

// note records a check that came out as bad if failed, and else as OK.
func (e *examination) note(check string, failed bool, bad Result, detail, remedy string) {
	if !failed {
		bad, remedy = OK, ""
	}
	e.findings = append(e.findings, Finding{check, bad, detail, remedy})
}

// Examine runs every check.
func Examine(ctx context.Context, shard streams.Shard) []Finding {
	e := &examination{shard: shard}
	e.server()
	hazards, err := shard.Hazards(ctx, 1)
	if err != nil {
		e.note("streams", true, Fail, err.Error(), "check that JetStream is on for this account and has a leader, check --shard and --js-domain, and start 'fleetstream serve'")
		return e.findings
	}
	for _, h := range hazards {
		e.note("settings", true, Fail, h.Stream+" "+h.Problem, h.Remedy)
	}
	if len(hazards) == 0 {
		e.note("settings", false, OK, "both streams are safe", "")
	}
	e.streams(ctx)
	e.hub(ctx)
	e.noise(ctx)
	return e.findings
}

func (e *examination) server() {
	nc := e.shard.JS.Conn()
	e.note("version", streams.CheckServer(nc) != nil, Fail,
		"NATS "+nc.ConnectedServerVersion(), "upgrade nats-server to "+streams.LeastServer+" or later")
	e.note("payload", nc.MaxPayload() < 1<<20, Fail, fmt.Sprintf("messages may have %d KiB", nc.MaxPayload()>>10), "set max_payload to 1MB or more in the NATS configuration")
}

func (e *examination) streams(ctx context.Context) {
	var brokerTime time.Time
	for _, s := range []struct {
		streams.Stream
		grow string
	}{
		{e.shard.Log(), "check that a hub is running, since it trims from 80%, or raise --log-size"},
		{e.shard.Status(), "check that a hub is running, since it trims from 80%, or raise --status-size"},
		{e.shard.State(), "remove the clusters that fill it, or raise --status-size, of which it may hold half"},
		{e.shard.Checkpoints(), "raise --status-size, of which it may hold half"},
	} {
		h, err := s.Open(ctx)
		if err != nil {
			e.note("streams", true, Fail, err.Error(), "restart the hub, which creates what is missing")
			continue
		}
		brokerTime = h.CachedInfo().TimeStamp
		e.replicas(h)
		e.room(s.Name, h.Fill(), s.grow)
	}
	if !brokerTime.IsZero() {
		e.clock("this machine's", time.Until(brokerTime))
	}
}

func (e *examination) replicas(h streams.Handle) {
	info := h.CachedInfo()
	name, want := info.Config.Name, info.Config.Replicas
	if info.Cluster == nil || info.Cluster.Name == "" {
		if name == e.shard.Log().Name {
			e.note("replicas", false, OK, "one server holds the only copy, so take backups", "")
		}
		return
	}
	current := 1
	for _, peer := range info.Cluster.Replicas {
		if peer.Current && !peer.Offline {
			current++
		}
	}
	remedy := "start the NATS server that is down, or wait for it to catch up"
	if want < 3 {
		remedy = "nats stream edit " + name + " --replicas 3"
	}
	e.note("replicas", current < max(want, 3), Warn, fmt.Sprintf("%s has %d of %d replicas current", name, current, want), remedy)
}

func (e *examination) clock(whose string, skew time.Duration) {
	e.note("clock", skew.Abs() > 5*time.Second, Warn, fmt.Sprintf("%s clock is %s from the broker's", whose, skew.Abs().Round(10*time.Millisecond)),
		"run NTP on both; log time is the broker's, and a step of over 15s there is a gap")
}

func (e *examination) hub(ctx context.Context) {
	status, err := control.GetStatus.Ask(ctx, e.shard.JS.Conn(), e.shard.Name, control.None{})
	if err != nil {
		remedy := "look at the hub's log"
		if errors.Is(err, control.ErrNoHub) {
			remedy = "start 'fleetstream serve' with " + e.shard.Name + " in its --shard, or look at its log for why it cannot take the lease"
		}
		e.note("lag", true, Fail, err.Error(), remedy)
		return
	}
	e.lag(status.Fold, "look at the hub's log: a full stream, a NATS election or a long recovery holds status up")
	for _, p := range status.Projections {
		e.lag(p, "mend what the hub's log names for "+p.Name+", and it catches up by itself")
	}
	e.certificates(status.Certificates)
	e.clock("the hub's", time.Duration(status.ClockSkew))
	e.disk(status)
	e.history(status.History)
	e.archive(status)
	e.roster(ctx, status.Roster)
}

func (e *examination) lag(l control.Lag, remedy string) {
	detail := fmt.Sprintf("%s is %s behind", l.Name, l.Behind)
	stale := l.Stale()
	if stale != nil {
		detail = stale.Error()
	}
	e.note("lag", stale != nil, Fail, detail, remedy)
}
