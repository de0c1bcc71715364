package cli

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// list is the JSON of a command that answers with items.
type list[T any] struct {
	// Seq is the last status event that the answer covers. Over several shards it is their sum.
	Seq    uint64            `json:"seq"`
	Shards map[string]uint64 `json:"shards,omitempty"`
	Items  []T               `json:"items"`
}

// count notes the sequence of one shard, which is named only if there are several.
func (l *list[T]) count(shard string, seq uint64) {
	l.Seq += seq
	if shard != "" {
		if l.Shards == nil {
			l.Shards = map[string]uint64{}
		}
		l.Shards[shard] = seq
	}
}

// item is a JSON object, with one more field if its shard is named.
type item[T any] struct {
	Shard string
	Value T
}

func (i item[T]) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	if err := printJSON(&out, i.Value); err != nil || i.Shard == "" {
		return out.Bytes(), err
	}
	shard, err := json.Marshal(i.Shard)
	return slices.Concat([]byte(`{"shard":`), shard, []byte(","), out.Bytes()[1:]), err
}

// printList prints in any format. Headings after a "|" show only in a wide table and in CSV.
func printList[T any](a *app, q request, l list[item[T]], headings string, row func(T) []string) error {
	if q.output == formatJSON {
		l.Items = append([]item[T]{}, l.Items...)
		return printJSON(a.stdout, l)
	}
	if len(l.Items) == 0 && q.output != formatCSV {
		a.notef("No %s found.", q.kind.plural)
		return nil
	}
	if q.output == formatYAML {
		return printYAML(a.stdout, l.Items)
	}
	columns := columnsOf(q, headings)
	lead := func(shard string, cells []string) []string {
		if cells = cells[:len(columns)]; l.Shards != nil {
			return append([]string{shard}, cells...)
		}
		return cells
	}
	t := newGrid(a.stdout, q.output, lead("SHARD", columns)...)
	for _, i := range l.Items {
		t.row(lead(i.Shard, row(i.Value))...)
	}
	return t.Flush()
}

func columnsOf(q request, headings string) []string {
	narrow, wide, _ := strings.Cut(headings, "|")
	if q.output == formatWide || q.output == formatCSV {
		return strings.Fields(narrow + wide)
	}
	return strings.Fields(narrow)
}
