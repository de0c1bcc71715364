package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
)

// sliceOf has one ready endpoint, which is its last.
func sliceOf(ports, endpoints int, change func(*events.Slice)) *events.Slice {
	s := &events.Slice{Namespace: "shop", Name: "web-1", Service: "web"}
	for i := range ports {
		s.Ports = append(s.Ports, events.Port{Name: fmt.Sprint("p", i), Port: int32(i + 1)})
	}
	for i := range endpoints {
		s.Endpoints = append(s.Endpoints, events.Endpoint{Addresses: []string{fmt.Sprintf("2001:db8::%x", i)}, Conditions: events.EndpointConditions{Ready: new(i == endpoints-1)}})
	}
	change(s)
	return s
}

func TestWhatKubernetesAcceptsIsTrimmedToFit(t *testing.T) {
	crowded := events.Resources{"cpu": "4"}
	for i := range 70 {
		crowded[fmt.Sprint("example.com/device-", i)] = "1"
	}
	failed := &events.Verdict{Status: events.False, Reason: "Broken"}
	for _, size := range []int64{outbox.MinBytes, outbox.DefaultMaxBytes} {
		box, err := outbox.Open(outbox.Config{Dir: t.TempDir(), MaxBytes: size})
		must(t, err)
		defer box.Close()
		for name, p := range map[string]events.AgentPayload{
			"1,001 ports":           sliceOf(1001, 1, func(*events.Slice) {}),
			"ports times endpoints": sliceOf(20_000, 1000, func(*events.Slice) {}),
			"a label":               sliceOf(1, 1, func(s *events.Slice) { s.Service = "My.Svc" }),
			"a long appProtocol":    sliceOf(1, 1, func(s *events.Slice) { s.Ports[0].AppProtocol = strings.Repeat("a", 200) + "/h2" }),
			"a zone of two lines":   sliceOf(1, 2, func(s *events.Slice) { s.Endpoints[0].Zone = new("a\nb") }),
			"a megabyte of addresses": sliceOf(1, 1000, func(s *events.Slice) {
				for i, e := range s.Endpoints {
					s.Endpoints[i].Addresses = slices.Repeat(e.Addresses, 100)
				}
			}),
			"a revision of two lines": &events.Object{Kind: "App", Name: "a", Revision: "a\nb", Verdict: failed},
			"300 conditions":          &events.Object{Kind: "App", Name: "a", Conditions: make([]events.ObjectCondition, 300), Verdict: failed},
			"a megabyte of message":   &events.Object{Kind: "App", Name: "a", Verdict: &events.Verdict{Status: events.False, Message: strings.Repeat("x", 1<<20)}},
			"70 devices":              &events.Node{Name: "n1", Allocatable: crowded},
		} {
			fitted, why := fit(p, box.Check)
			if why == nil || fitted == nil || box.Check(fitted) != nil || box.Check(p) == nil {
				t.Fatalf("%s in %d bytes: got %T for %v", name, size, fitted, why)
			}
			var kept bool
			switch fitted := fitted.(type) {
			case *events.Slice:
				kept = slices.ContainsFunc(fitted.Endpoints, func(e events.Endpoint) bool { return *e.Conditions.Ready })
			case *events.Object:
				kept = fitted.Verdict.Status == events.False
			case *events.Node:
				kept = fitted.Allocatable["cpu"] == "4"
			}
			if !kept {
				t.Errorf("%s in %d bytes: what matters most was trimmed", name, size)
			}
		}
	}
}

func TestWhatCannotFitCancelsNoSync(t *testing.T) {
	withMirror(t, func(t *testing.T, m *mirror, link *recorder) {
		f := appInformer(m)
		m.put(&events.Object{Kind: "App", Name: "a", Revision: "a\nb"})
		m.put(&events.Object{Kind: "App", Name: strings.Repeat("b", 300)})
		m.complete(f)
		if got := strings.Join(link.after(time.Second), " "); got != "begin a end" {
			t.Errorf("sent %q", got)
		}
	})
}
