package web

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/projections/sqlstore"
)

const maxTransitions = 15

// transition is a cluster's move from one state to another.
type transition struct {
	Time     time.Time
	Cluster  string
	From, To state
	Reason   string
}

// transitions returns the last few up to a query's time: of one cluster, or of those that the query picks.
func (s *server) transitions(ctx context.Context, q query, cluster string) ([]transition, error) {
	newest := top[transition]{limit: maxTransitions, compare: func(a, b transition) int { return b.Time.Compare(a.Time) }}
	err := s.read(ctx, func(_ string, v *sqlstore.View) {
		enough := newest.Total + maxTransitions
		for t := range v.Transitions(cluster, q.At) {
			from, to := stateOf(t.Before.Phase, t.Before.Healthy), stateOf(t.After.Phase, t.After.Healthy)
			if from == to || q.Filtered() && !q.picks(t.After.Cluster, labels.Set(t.After.Labels())) {
				continue
			}
			var health events.HealthEvent
			_ = json.Unmarshal([]byte(t.After.Event), &health) // the transition stands without its reason
			if newest.add(transition{t.Time, t.After.Cluster, from, to, verdictOf(health.Conditions).Why.Reason}); newest.Total == enough {
				break
			}
		}
	})
	return newest.Items, err
}
