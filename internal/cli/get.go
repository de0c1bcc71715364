package cli

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
)

// query is what the get command was asked.
type query struct {
	kind      kind
	name      string
	selector  labels.Selector
	notReady  bool
	address   netip.Addr
	by        string
	at        time.Time
	watch     bool
	allShards bool
	output    format
}

func (a *app) getCommand() *cobra.Command {
	var q query
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Show clusters, objects, endpoints, capacity, specs, groups, policies or maintenance",
		Long: `Show the current or past state of one kind: ` + strings.Join(kindNames(), ", ") + `.

NAME is that of a group, policy or window for those kinds, and of a cluster for all others.`,
		Example: `  fleetstream get clusters --not-ready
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
	addSelector(cmd, &q.selector)
	flags.BoolVar(&q.notReady, "not-ready", false, "only clusters whose Ready is not True, or objects whose verdict is not")
	flags.StringVar(&q.by, "by", "", "count clusters for each value of `LABEL`")
	flags.BoolVarP(&q.watch, "watch", "w", false, "go on, and print each change")
	flags.Var(parsedFlag[netip.Addr]{&q.address, "IP", netip.ParseAddr, func(netip.Addr) string { return "" }}, "address", "only services that have this endpoint")
	flags.Var(timeFlag(&q.at), "at", "show the state at this time, such as 2h (ago), a date or RFC 3339")
	exclude(cmd, "watch", "by", "at")
	addAllShards(cmd, &q.allShards)
	addOutput(cmd, &q.output, string(formatWide))
	return cmd
}

// complete takes in the arguments, and refuses flags that the kind has no use for.
func (q *query) complete(cmd *cobra.Command, args []string) error {
	var known bool
	if q.kind, known = findKind(args[0]); !known {
		return misusef("%q is no kind; there are %s", args[0], strings.Join(kindNames(), ", "))
	}
	if len(args) > 1 {
		q.name = args[1]
	}
	if _, err := clusterArg(args[1:]); err != nil && q.kind.named == "cluster" {
		return err
	}
	for _, flag := range []string{"selector", "not-ready", "by", "address", "watch"} {
		if cmd.Flags().Changed(flag) && !slices.Contains(q.kind.flags, flag) {
			return misusef("--%s does not apply to %s", flag, q.kind.plural)
		}
	}
	if cmd.Flags().Changed("at") && q.kind.settings != nil {
		return misusef("--at does not apply to %s: they have no history", q.kind.plural)
	}
	return nil
}

func (a *app) get(ctx context.Context, q query) error {
	if !q.at.IsZero() {
		return a.getAt(ctx, q)
	}
	clients, err := a.clients(ctx, q.allShards)
	if err != nil {
		return err
	}
	if q.kind.settings != nil {
		return q.kind.settings(ctx, a, q, clients)
	}
	if q.watch {
		return a.watchState(ctx, q, clients)
	}
	var found listing
	for _, c := range clients {
		stale := staleness(ctx, c)
		state, err := q.current(ctx, c)
		if err != nil {
			return err
		}
		a.warnStale(c, stale)
		found.add(q, shardAmong(clients, c), state.Cursor.Seq, state.Events)
	}
	return a.printListing(q, found)
}

// current reads the kind's events, with the health events that say which clusters match.
func (q query) current(ctx context.Context, c *client.Client) (events.Batch, error) {
	if q.kind.event == events.TypeGroup {
		return c.State(ctx, "", events.TypeGroup)
	}
	if q.name == "" && q.selector.Empty() && !q.notReadyClusters() {
		return c.State(ctx, "", q.kind.event)
	}
	return c.State(ctx, q.name, q.kind.event, events.TypeHealth)
}

// listing gathers the answer to a query, shard by shard.
type listing struct {
	list[item[events.Event]]
	// named says that the cluster or group which the query names exists.
	named bool
}

// add takes the state of one shard, which holds health events too if the query picks clusters.
func (l *listing) add(q query, shard string, seq uint64, state []events.Event) {
	l.count(shard, seq)
	picked := map[string]bool{}
	for _, e := range state {
		l.named = l.named || nameOf(e) == q.name
		if health, ok := e.(*events.HealthEvent); ok {
			picked[health.Cluster] = q.picks(health)
		}
	}
	for _, e := range state {
		if pick, judged := picked[e.Head().Cluster]; (pick || !judged) && q.shows(e) && !q.hides(e) {
			l.Items = append(l.Items, item[events.Event]{shard, e})
		}
	}
}

// notReadyClusters reports whether --not-ready picks clusters. Objects have a verdict of their own.
func (q query) notReadyClusters() bool { return q.notReady && q.kind.event != events.TypeObject }

func (q query) picks(cluster *events.HealthEvent) bool {
	return q.selector.Matches(labels.Set(cluster.Labels)) && (!q.notReadyClusters() || cluster.Condition(events.ConditionReady).Status != events.True)
}

func (q query) shows(e events.Event) bool {
	if e.Head().Type != q.kind.event || q.name != "" && nameOf(e) != q.name {
		return false
	}
	if service, ok := e.(*events.EndpointsEvent); ok && q.address.IsValid() {
		return slices.ContainsFunc(service.Added, q.hasAddress)
	}
	return true
}

// hides reports whether e is a ready object that --not-ready leaves out.
func (q query) hides(e events.Event) bool {
	object, ok := e.(*events.ObjectEvent)
	return ok && q.notReady && (object.Deleted || object.Status == events.True)
}

func (q query) hasAddress(e events.Endpoint) bool {
	return slices.Contains(e.Addresses, q.address.Unmap().String())
}

func nameOf(e events.Event) string {
	if group, ok := e.(*events.GroupEvent); ok {
		return group.Group
	}
	return e.Head().Cluster
}

func (a *app) printListing(q query, l listing) error {
	if q.name != "" && !l.named {
		return a.notFound(q)
	}
	slices.SortStableFunc(l.Items, func(a, b item[events.Event]) int { return strings.Compare(sortKey(a.Value), sortKey(b.Value)) })
	if q.by != "" {
		return a.printCounts(q, l)
	}
	return printList(a, q, l.list, q.kind.headings, func(e events.Event) []string { return q.kind.row(q, e) })
}

func (a *app) notFound(q query) error {
	if q.allShards {
		return fmt.Errorf("%s %q not found", q.kind.named, q.name)
	}
	return fmt.Errorf("%s %q not found in shard %s", q.kind.named, q.name, strings.Join(a.shards, " or "))
}

func sortKey(e events.Event) string {
	switch e := e.(type) {
	case *events.ObjectEvent:
		return strings.Join([]string{e.Cluster, e.Kind, e.Namespace, e.Name, e.Group}, " ")
	case *events.EndpointsEvent:
		return strings.Join([]string{e.Cluster, e.Namespace, e.Service}, " ")
	}
	return nameOf(e)
}
