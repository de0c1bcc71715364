package cli

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/mutation"
)

// printYAML writes a document for each item. What an operator declared comes out as the entry that declares it.
func printYAML[T any](w io.Writer, items []item[T]) error {
	out := bufio.NewWriter(w)
	for _, i := range items {
		var document any = i.Value
		head := "---\n"
		if i.Shard != "" {
			head += "# shard " + i.Shard + "\n"
		}
		if entry := declaration(&i.Value); entry != nil {
			if group, ok := entry.(*events.Group); ok && group.Name == events.GroupAll {
				continue // no entry can declare it
			}
			document, head = entry, head+"type: "+string(entry.EntryType())+"\n"
		}
		text, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", head, text)
	}
	return out.Flush()
}

// declaration returns the entry behind an item, or nil if the item is status.
func declaration(item any) events.Payload {
	if e, ok := item.(*events.Event); ok {
		if group, ok := (*e).(*events.GroupEvent); ok {
			return &events.Group{Name: group.Group, Selector: group.Selector}
		}
	}
	entry, _ := item.(events.Payload)
	return entry
}

// printRegistrations joins each spec to the labels of its cluster.
func (a *app) printRegistrations(q request, specs list[item[events.Event]], healths healthIndex) error {
	joined, defaults := list[item[events.Register]]{Seq: specs.Seq, Shards: specs.Shards}, mutation.DefaultModels()
	for _, i := range specs.Items {
		e := i.Value.(*events.SpecEvent)
		r := events.Register{Cluster: e.Cluster, Labels: healths.of(i).Labels, Annotations: e.Annotations, Spec: e.Spec}
		if reflect.DeepEqual(r.Spec.ResourceModels, defaults) {
			r.Spec.ResourceModels = nil
		}
		joined.Items = append(joined.Items, item[events.Register]{i.Shard, r})
	}
	return printList(a, q, joined, "CLUSTER LABELS ANNOTATIONS", func(r events.Register) []string {
		return []string{r.Cluster, strings.Join(pairs(r.Labels), ","), strings.Join(pairs(r.Annotations), "; ")}
	})
}
