package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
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
	for _, i := range clusters.Items {
		health := i.Value.(*events.HealthEvent)
		c := byValue[health.Labels[q.by]]
		c.Label, c.Value = q.by, health.Labels[q.by]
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
