package policy

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels are a cluster's labels as "a=1,b=2", sorted; a valid label holds neither separator. They
// take a fraction of a map's memory, and Kubernetes selectors match them as they are.
type Labels string

// LabelsOf converts a map of valid labels.
func LabelsOf(set map[string]string) Labels { return Labels(labels.Set(set).String()) }

func (l *Labels) all(yield func(key, value string) bool) {
	for pair := range strings.SplitSeq(string(*l), ",") {
		if key, value, ok := strings.Cut(pair, "="); ok && !yield(key, value) {
			return
		}
	}
}

// Map returns the labels as a new map.
func (l *Labels) Map() map[string]string { return maps.Collect(l.all) }

// Lookup implements labels.Labels.
func (l *Labels) Lookup(wanted string) (string, bool) {
	for key, value := range l.all {
		if key == wanted {
			return value, true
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
