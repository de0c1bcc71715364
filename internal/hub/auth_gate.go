package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/fleetstream/fleetstream/internal/access/gate"
	"github.com/fleetstream/fleetstream/internal/access/roster"
	"github.com/fleetstream/fleetstream/internal/retry"
)

// openGate prepares what runGate runs.
func (h *Hub) openGate() error {
	s := h.security
	if s.keys == nil {
		return nil
	}
	conn, err := h.dial("fleetstream gate")
	if err != nil {
		return err
	}
	s.roster = roster.New(roster.Config{JS: h.conn.JetStream(), Replicas: h.cfg.Streams.Replicas, Cut: h.cut, Log: h.cfg.Log})
	s.door = gate.Door{Conn: conn.JetStream().Conn(), Roster: s.roster, Unguarded: !h.cfg.embedded()}
	return nil
}

// cut can do nothing on the user's NATS, where the gate turns each request away instead.
func (h *Hub) cut(keys []string) {
	if h.broker == nil {
		return
	}
	if err := h.broker.Cut(keys); err != nil {
		h.cfg.Log.Error().Err(err).Msg("revoked credentials may still be connected")
	}
}

// runGate follows the roster, and lets sites and readers in once it knows them all. Every hub
// does, whether it writes a shard or stands by.
func (h *Hub) runGate(ctx context.Context) error {
	s := h.security
	if s.keys == nil {
		return nil
	}
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := h.insist(running, h.createRoster); err != nil {
			return err
		}
		tasks.Go(func() error { return s.roster.Run(running) })
		if err := h.insist(running, s.roster.Sync); err != nil {
			return err
		}
		return h.letIn(running, tasks)
	})
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (h *Hub) createRoster(ctx context.Context) error {
	s := h.security
	if err := s.roster.Create(ctx); err != nil || h.cfg.embedded() {
		return err
	}
	return s.roster.Agree(ctx, s.keys.Operator())
}

// insist waits out a NATS cluster that is not there yet.
func (h *Hub) insist(ctx context.Context, step func(context.Context) error) error {
	log := h.cfg.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	for {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := step(attempt)
		cancel()
		if err == nil || errors.Is(err, roster.ErrUnusable) || ctx.Err() != nil {
			return err
		}
		if nc := h.conn.JetStream().Conn(); !nc.IsConnected() {
			err = errors.Join(err, nc.LastError())
		}
		log.Warn().Err(err).Msg("waiting for the roster of sites")
		if err := retry.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (h *Hub) letIn(ctx context.Context, tasks *errgroup.Group) error {
	s := h.security
	for _, shard := range h.shards {
		g, err := gate.Open(gate.Config{Door: s.door, Shard: shard.Shard, Limit: h.cfg.Security.Limit, Log: shard.log})
		if err != nil {
			return err
		}
		tasks.Go(func() error { return h.onceHearing(ctx, g.Run) })
	}
	if err := (gate.Desk{Door: s.door, JS: h.conn.JetStream()}).Serve(ctx); err != nil {
		return err
	}
	if err := h.insist(ctx, s.door.Conn.FlushWithContext); err != nil {
		return fmt.Errorf("open the gate: %w", err)
	}
	if h.broker != nil {
		h.broker.Admit(s.holder)
		h.awaitCrowd(ctx)
		close(h.hearing)
	}
	s.open.Store(true)
	return nil
}

func (s *security) ready() error {
	if s.keys != nil && !s.open.Load() {
		return errors.New("the gate is not open yet")
	}
	return nil
}
