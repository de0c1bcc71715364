package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/replay"
)

// explainPast folds one past at a time, since each takes as much memory as the hub's own fold.
func (s *Server) explainPast(ctx context.Context, shards []Shard, q Query) (x Explanation, err error) {
	select {
	case s.refolding <- struct{}{}:
		defer func() { <-s.refolding }()
	case <-ctx.Done():
		return x, ctx.Err()
	}
	failure := notFound(q)
	for _, shard := range shards {
		x, err = explainAt(ctx, replay.Source{Shard: shard.Shard, Archive: shard.Archive}, q, s.causes)
		if err == nil {
			logTime, now := shard.logTime(ctx)
			x.add(shard.Name, freshness(x.Seq, logTime, now))
			return x, nil
		}
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != http.StatusNotFound {
			failure = err
		}
	}
	return Explanation{}, failure
}

// ExplainPast is Explain at q.At, with no hub and no history.
func ExplainPast(ctx context.Context, src replay.Source, q Query) (Explanation, error) {
	return explainAt(ctx, src, q, func(context.Context, *Explanation) []uint64 { return nil })
}

// explainAt takes its evidence from the fold. history may know better what came before the fold's snapshot.
func explainAt(ctx context.Context, src replay.Source, q Query, history func(context.Context, *Explanation) []uint64) (Explanation, error) {
	x := Explanation{Shard: src.Shard.Name, At: q.At.UTC(), Objects: []*events.ObjectEvent{}, Entries: []LogEntry{}}
	log, err := replay.Open(ctx, src, q.At)
	if err != nil {
		return x, err
	}
	if q.At.Before(log.From.Time) {
		gone := failf(http.StatusGone, "%s is before the oldest time that the log can replay, which is %s", x.At.Format(time.RFC3339), log.From.Time.Format(time.RFC3339Nano))
		gone.Oldest = log.From.Time
		return x, gone
	}
	seen := trail{cluster: q.Cluster, objects: query.State{}, turns: map[string]turn{}}
	fold, err := log.FoldUntil(ctx, q.At, seen.take)
	if errors.Is(err, replay.ErrBreak) || archive.IsFault(err) {
		err = failf(http.StatusGone, "cannot replay up to %s: %v", x.At.Format(time.RFC3339), err)
	}
	if err != nil {
		return x, err
	}
	var known bool
	if x.Explanation, known = fold.Explain(q.Cluster); !known {
		return x, failf(http.StatusNotFound, "cluster %q not found in shard %s at %s", q.Cluster, x.Shard, x.At.Format(time.RFC3339))
	}
	x.Seq = fold.Position().StatusSeq
	state, err := replay.Dump(fold, x.Shard)
	if err != nil {
		return x, err
	}
	seqs := append(x.probes(), seen.causes(&x, state)...)
	entries, err := log.Entries(ctx, append(seqs, history(ctx, &x)...))
	for _, rec := range entries {
		rec.Time = rec.Time.Truncate(time.Millisecond) // the same from the log as from the archive
		x.quote(rec)
	}
	return x, err
}

// trail follows one cluster through a fold.
type trail struct {
	cluster string
	objects query.State
	// turns holds the first event that was seen of each condition's last transition.
	turns map[string]turn
}

type turn struct {
	events.Header
	transition time.Time
}

func (t *trail) take(made []events.Event) {
	for _, e := range made {
		if e.Head().Cluster != t.cluster {
			continue
		}
		t.objects.Apply(e)
		if health, ok := e.(*events.HealthEvent); ok {
			for _, c := range health.Conditions {
				if !t.turns[c.Type].transition.Equal(c.LastTransitionTime) {
					t.turns[c.Type] = turn{health.Header, c.LastTransitionTime}
				}
			}
		}
	}
}

// causes is Server.causes by the fold's whole state. An object that has not changed since the snapshot has no cause.
func (t *trail) causes(x *Explanation, state []events.Event) (seqs []uint64) {
	if x.DecidedBy.Type == events.ConditionReady {
		return nil
	}
	if last, ok := t.turns[x.DecidedBy.Type]; ok && last.Time.Sub(last.transition) <= time.Second {
		seqs = append(seqs, last.Cause)
	}
	changed := map[query.Key]events.Event{}
	for _, e := range t.objects.Events() {
		changed[query.KeyOf(e)] = e
	}
	atFault, ofKind := x.atFault()
	for _, e := range state {
		if object, ok := e.(*events.ObjectEvent); ok && ofKind && atFault.Keeps(object) && len(x.Objects) < maxCulprits {
			if newer, ok := changed[query.KeyOf(e)].(*events.ObjectEvent); ok {
				object = newer
			}
			x.Objects, seqs = append(x.Objects, object), append(seqs, object.Cause)
		}
	}
	return seqs
}
