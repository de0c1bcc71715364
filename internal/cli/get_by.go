package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/causes"
	"github.com/fleetstream/fleetstream/internal/query/rollout"
)

// labelCount counts the clusters that have one value of a label. Those without it have the value "".
type labelCount struct {
	Label    string             `json:"label"`
	Value    string             `json:"value"`
	Clusters int                `json:"clusters"`
	Counts   events.GroupCounts `json:"counts"`
}

func (a *app) printCounts(q request, clusters list[item[events.Event]]) error {
	byValue := map[string]labelCount{}
	byVersion := strings.EqualFold(q.by, causes.KeyVersion) && !slices.ContainsFunc(clusters.Items, func(i item[events.Event]) bool {
		return i.Value.(*events.HealthEvent).Labels[q.by] != "" // a label of that name came first
	})
	for _, i := range clusters.Items {
		health := i.Value.(*events.HealthEvent)
		value := health.Labels[strings.TrimPrefix(q.by, causes.LabelPrefix)]
		if byVersion {
			value = health.Version
		}
		c := byValue[value]
		c.Label, c.Value = q.by, value
		c.Clusters++
		c.Counts.Ready.Add(health.Condition(events.ConditionReady).Status, 1)
		c.Counts.Healthy.Add(health.Condition(events.ConditionHealthy).Status, 1)
		byValue[c.Value] = c
	}
	counts := list[item[labelCount]]{Seq: clusters.Seq}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		counts.Items = append(counts.Items, item[labelCount]{Value: byValue[value]})
	}
	heading := strings.ToUpper(strings.NewReplacer(" ", "_", "|", "_").Replace(printable(q.by)))
	return printList(a, q, counts, heading+" CLUSTERS READY NOT-READY UNKNOWN HEALTHY", func(c labelCount) []string {
		return append([]string{cmp.Or(c.Value, "<none>")}, countCells(c.Clusters, c.Counts)...)
	})
}

func (a *app) printRevisions(q request, objects list[item[events.Event]], healths healthIndex) error {
	var spread rollout.Spread
	for _, i := range objects.Items {
		spread.Add(i.Value.(*events.ObjectEvent), query.Conditions(healths.of(i).Conditions).Silent())
	}
	shares := list[item[rollout.Share]]{Seq: objects.Seq}
	for _, share := range spread.Shares() {
		shares.Items = append(shares.Items, item[rollout.Share]{Value: share})
	}
	return printList(a, q, shares, "KIND NAMESPACE NAME REVISION CLUSTERS READY NOT-READY UNKNOWN SILENT", func(s rollout.Share) []string {
		cells := []string{s.Kind, s.Namespace, s.Name, cmp.Or(s.Revision, "<none>")}
		for _, n := range []int{s.Clusters, s.Counts.True, s.Counts.False, s.Counts.Unknown, s.Silent} {
			cells = append(cells, strconv.Itoa(n))
		}
		return cells
	})
}
