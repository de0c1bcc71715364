package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
)

// request is what the get command was asked.
type request struct {
	kind kind
	name string
	query.Selection
	by        string
	at        time.Time
	watch     bool
	allShards bool
	output    format
}

func (a *app) getCommand() *cobra.Command {
	var q request
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show clusters, objects, endpoints, capacity, specs, registrations, groups, policies, maintenance, acks or credentials",
		Long: `Show the current or past state of one kind: ` + strings.Join(kindNames(), ", ") + `.

NAME is that of a group, policy, window or holder for those kinds, and of a cluster for all others.`,
		Example: `  fleetstream get clusters --unhealthy
  fleetstream get objects --kind HelmRelease --by revision
  fleetstream get endpoints --no-backends
  fleetstream get policies -o yaml
  fleetstream get clusters --by region
  fleetstream get objects shop-12 --at 2h
  fleetstream get endpoints --address 198.51.100.7 -o json`,
		Args: cobra.RangeArgs(1, 2), ValidArgs: kindNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := q.complete(cmd, args); err != nil {
				return err
			}
			return a.get(cmd.Context(), q)
		},
	}
	flags := cmd.Flags()
	addSelector(cmd, &q.Selector)
	flags.BoolVar(&q.NotReady, "not-ready", false, "only clusters whose Ready is not True, or objects that count against their cluster")
	flags.BoolVar(&q.Unhealthy, "unhealthy", false, "only clusters whose Healthy is not True")
	flags.BoolVar(&q.AtFault, "no-backends", false, "only services that have backends and none ready")
	flags.StringVar(&q.Kind, "kind", "", "only objects of this `KIND`")
	flags.StringVar(&q.by, "by", "", "count clusters by a `LABEL` or by version, or objects by revision")
	flags.BoolVarP(&q.watch, "watch", "w", false, "go on, and print each change")
	flags.Var(addressFlag(&q.Address), "address", "only services that have this endpoint")
	flags.Var(timeFlag(&q.at), "at", "show the state at this time, such as 2h (ago), a date or RFC 3339")
	exclude(cmd, "watch", "by", "at")
	addAllShards(cmd, &q.allShards)
	addOutput(cmd, &q.output, string(formatWide), string(formatCSV), string(formatYAML))
	return cmd
}

// complete takes in the arguments, and refuses flags that the kind has no use for.
func (q *request) complete(cmd *cobra.Command, args []string) (err error) {
	var known bool
	if q.kind, known = findKind(args[0]); !known {
		return misusef("%q is no kind; there are %s", args[0], strings.Join(kindNames(), ", "))
	}
	if len(args) > 1 {
		q.name = args[1]
	}
	if q.kind.named != "cluster" {
		q.Name = q.name
	} else if q.Cluster, err = clusterArg(args[1:]); err != nil {
		return err
	}
	q.Types, q.Acked = []events.EventType{q.kind.event}, q.kind.plural == "acks"
	if q.kind.event == events.TypeObject { // objects have a verdict of their own
		q.AtFault, q.NotReady = q.NotReady, false
	}
	for _, flag := range []string{"selector", "not-ready", "unhealthy", "no-backends", "kind", "by", "address", "watch"} {
		if cmd.Flags().Changed(flag) && !slices.Contains(q.kind.flags, flag) {
			return misusef("--%s does not apply to %s", flag, q.kind.plural)
		}
	}
	if cmd.Flags().Changed("at") && q.kind.plural == "credentials" {
		return misusef("--at does not apply to credentials; see 'history --type change'")
	}
	switch ofObjects := q.kind.event == events.TypeObject && q.by != ""; {
	case q.watch && (q.output == formatCSV || q.output == formatYAML):
		return misusef("--watch cannot go with -o %s", q.output)
	case ofObjects && !strings.EqualFold(q.by, "revision"):
		return misusef("objects can only be counted --by revision")
	}
	return nil
}

// withHealth returns the request with the health of each cluster too, where the answer takes that.
func (q request) withHealth() request {
	if q.kind.plural == "registrations" || q.kind.event == events.TypeObject && q.by != "" {
		q.Types = []events.EventType{events.TypeHealth, q.kind.event}
	}
	return q
}

func (a *app) get(ctx context.Context, q request) error {
	if !q.at.IsZero() && q.kind.settings != nil {
		return q.kind.settings(ctx, a, q, nil)
	}
	if !q.at.IsZero() {
		return a.list(ctx, q, pastState{a})
	}
	clients, err := a.clients(ctx, q.allShards)
	switch {
	case err != nil:
		return err
	case q.kind.settings != nil:
		return q.kind.settings(ctx, a, q, clients)
	case q.watch:
		return a.watchState(ctx, q, clients)
	}
	return a.list(ctx, q, currentState{a, clients})
}

// list prints what the request selects from a source.
func (a *app) list(ctx context.Context, q request, from stateSource) error {
	shards, err := from.read(ctx, q.withHealth())
	if err != nil {
		return err
	}
	var found list[item[events.Event]]
	named := q.name == ""
	healths := healthIndex{}
	for _, s := range shards {
		found.count(s.name, s.seq)
		named = named || slices.ContainsFunc(s.events, func(e events.Event) bool { return query.KeyOf(e).Owner() == q.name })
		for _, e := range s.events {
			if health, ok := e.(*events.HealthEvent); ok {
				healths[[2]string{s.name, health.Cluster}] = health
			}
		}
		for _, e := range q.Items(s.events) {
			found.Items = append(found.Items, item[events.Event]{s.name, e})
		}
		q.at = s.at
	}
	slices.SortStableFunc(found.Items, func(a, b item[events.Event]) int { return query.Compare(a.Value, b.Value) })
	switch {
	case !named:
		return a.notFound(q)
	case q.by != "" && q.kind.event == events.TypeObject:
		return a.printRevisions(q, found, healths)
	case q.kind.plural == "registrations":
		return a.printRegistrations(q, found, healths)
	case q.by != "":
		return a.printCounts(q, found)
	}
	return printList(a, q, found, q.kind.headings, func(e events.Event) []string { return q.kind.row(q, e) })
}

// healthIndex holds the health events that were read, by shard and cluster.
type healthIndex map[[2]string]*events.HealthEvent

func (h healthIndex) of(i item[events.Event]) *events.HealthEvent {
	return cmp.Or(h[[2]string{i.Shard, i.Value.Head().Cluster}], new(events.HealthEvent))
}

func (a *app) notFound(q request) error {
	if q.allShards {
		return fmt.Errorf("%s %q not found", q.kind.named, q.name)
	}
	return fmt.Errorf("%s %q not found in shard %s", q.kind.named, q.name, strings.Join(a.shards, " or "))
}
