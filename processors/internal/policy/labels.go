package policy

import (
	"cmp"
	"slices"
)

// Label is one label of a cluster.
type Label struct{ Key, Value string }

// Labels are a cluster's labels, sorted by key. They take a fraction of a map's memory, and
// Kubernetes selectors match them as they are.
type Labels []Label

// LabelsOf converts a map.
func LabelsOf(set map[string]string) Labels {
	list := slices.Grow(Labels(nil), len(set))
	for key, value := range set {
		list = append(list, Label{key, value})
	}
	slices.SortFunc(list, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	return list
}

// Map returns the labels as a new map.
func (l *Labels) Map() map[string]string {
	set := make(map[string]string, len(*l))
	for _, label := range *l {
		set[label.Key] = label.Value
	}
	return set
}

// Lookup implements labels.Labels.
func (l *Labels) Lookup(key string) (string, bool) {
	for _, label := range *l {
		if label.Key == key {
			return label.Value, true
		}
	}
	return "", false
}

// Has implements labels.Labels.
func (l *Labels) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get implements labels.Labels.
func (l *Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
