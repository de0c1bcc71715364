package input

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

// outcome is the state that a file of Kubernetes objects folds to.
type outcome struct {
	Services   map[string]backends
	Capacity   capacity
	Conditions map[string]events.Status
}

type backends struct{ Total, Ready int }

type capacity struct {
	Nodes, ReadyNodes     int
	CPUMilli, MemoryBytes int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replay folds items as the replay command does.
func replay(items []Item) (out []events.Event) {
	fold := processors.New(processors.Options{})
	for _, item := range items {
		if item.Refused {
			out = append(out, fold.Refuse(item.Record, item.Err.Error())...)
		} else {
			out = append(out, fold.Apply(item.Record)...)
		}
	}
	return out
}

func outcomeOf(t *testing.T, stream []events.Event) outcome {
	got := outcome{Services: map[string]backends{}, Conditions: map[string]events.Status{}}
	for _, e := range stream {
		switch e := e.(type) {
		case *events.RejectedEvent:
			t.Errorf("entry %d was rejected: %s", e.Cause, e.Error)
		case *events.EndpointsEvent:
			got.Services[e.Namespace+"/"+e.Service] = backends{e.Backends.Total, e.Backends.Ready}
		case *events.CapacityEvent:
			cpu, memory := must(e.Allocatable["cpu"].Parse()), must(e.Allocatable["memory"].Parse())
			got.Capacity = capacity{e.Nodes, e.ReadyNodes, cpu.MilliValue(), memory.Value()}
		case *events.HealthEvent:
			for _, c := range e.Conditions {
				if c.Type != events.ConditionReady && c.Type != "EndpointsReady" && strings.HasSuffix(c.Type, events.ConditionReady) {
					got.Conditions[c.Type] = c.Status
				}
			}
		}
	}
	return got
}

func TestSamples(t *testing.T) {
	for name, dir := range map[string]string{"captured": "testdata", "shared": "../../../../shared/samples"} {
		t.Run(name, func(t *testing.T) {
			listing, err := os.ReadFile(filepath.Join(dir, "expected.json"))
			if errors.Is(err, fs.ErrNotExist) && name == "shared" {
				t.Skipf("other projects' files are not in %s", dir)
			}
			var expected map[string]outcome
			if err := errors.Join(err, json.Unmarshal(listing, &expected)); err != nil || len(expected) == 0 {
				t.Fatalf("%d samples: %v", len(expected), err)
			}
			for file, want := range expected {
				t.Run(file, func(t *testing.T) {
					items := readAll(t, newReader(), string(must(os.ReadFile(filepath.Join(dir, file)))))
					got := outcomeOf(t, replay(items))
					if name == "shared" { // these list only the kinds that have conditions
						maps.DeleteFunc(got.Conditions, func(kind string, _ events.Status) bool { return want.Conditions[kind] == "" })
					}
					if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
						t.Errorf("(-want +got):\n%s", diff)
					}
				})
			}
		})
	}
}

func TestABadSpecIsFoundBeforeItIsSent(t *testing.T) {
	const spec = "\nspec: {taints: [{key: a, effect: Sometimes}]}\n"
	items := readAll(t, newReader(), "type: register\ncluster: a"+spec+"---\napiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: a}"+spec)
	stream := replay(items)
	if len(items) != 2 || len(stream) != 2 {
		t.Fatalf("%d items and %d events, want 2 of each", len(items), len(stream))
	}
	for i, item := range items {
		if rejected := stream[i].(*events.RejectedEvent); item.Err == nil || item.Err.Error() != rejected.Error || item.Refused {
			t.Errorf("item %d has error %v, but the fold says %s", i, item.Err, rejected.Error)
		}
	}
}
