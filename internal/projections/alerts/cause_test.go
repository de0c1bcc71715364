package alerts

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// graceless returns a story in which cluster a is ready, and faults show at once.
func graceless(t *testing.T) *story {
	none := events.KindPolicy{Grace: new(events.Duration(0))}
	return newStory(t).send("", &events.Policy{Name: "p", Kinds: events.Kinds{"App": none, "Endpoints": none}}).says(events.True, "a")
}

func (s *story) object(kind, name string, status events.Status) *story {
	return s.send("a", &events.Object{Kind: kind, Name: name, Verdict: &events.Verdict{Status: status, Reason: kind + "Says"}}).wait(time.Second)
}

func (s *story) blames(want string) *story {
	s.t.Helper()
	a := s.firing[subject{cluster: "a"}]
	if got := strings.TrimSpace(a.Labels["severity"] + " " + a.Labels[labelCause] + " " + a.Labels[labelKind]); got != want {
		s.t.Fatalf("at %s got %q, want %q", s.moment.Now.Format(time.TimeOnly), got, want)
	}
	return s
}

func TestTheCauseIsTheOneThatDecidesHealthy(t *testing.T) {
	s := graceless(t)
	afresh := func(want, reason string) {
		t.Helper()
		s.firing = nil
		if got := s.wait(time.Second).blames(want).firing[subject{cluster: "a"}].Annotations["reason"]; got != reason {
			t.Errorf("%s has the reason %s, want %s", want, got, reason)
		}
	}
	s.send("a", &events.Slice{Namespace: "shop", Name: "s", Service: "till", Endpoints: []events.Endpoint{
		{Addresses: []string{"198.51.100.1"}, Conditions: events.EndpointConditions{Ready: new(false)}},
	}})
	afresh("warning Service/shop/till Service", events.ReasonNoReadyBackends)
	s.send("a", &events.Check{Name: "Watching", Status: events.False, Reason: "Forbidden"})
	afresh("warning Watching Check", "Forbidden")
	s.object("App", "pos", events.False)
	afresh("warning App/pos App", "AppSays")
	s.object("Node", "n1", events.True).object("Node", "n2", events.Unknown)
	afresh("warning Node Node", "NodeSays")
}

func TestOneFaultPagesOnceWhateverDecides(t *testing.T) {
	s := graceless(t).object("Node", "n1", events.True).object("App", "pos", events.False).want("a is unhealthy")
	s.object("Node", "n2", events.False).object("App", "db", events.False).wait(6 * time.Minute).blames("warning App/pos App")
	s.object("Node", "n1", events.False).blames("critical Node Node")
	s.object("Node", "n1", events.True).object("Node", "n2", events.True).wait(4 * time.Minute).blames("critical Node Node")
	s.wait(2 * time.Minute).blames("warning App/db App")
}

func TestANodeUnderPressureIsStillAReadyNode(t *testing.T) {
	s := graceless(t).send("a", &events.Node{Name: "n1", Ready: true}).object("Node", "n1", events.False).blames("warning Node Node")
	s.send("a", &events.Node{Name: "n1"}).wait(time.Second).blames("critical Node Node")
}

func TestAnAlertAfterAnAckDescribesTheNewCause(t *testing.T) {
	s := graceless(t).object("App", "db", events.False).send("", &events.Ack{Cluster: "a", For: events.Duration(time.Hour)})
	describes := func(want string) {
		t.Helper()
		if got := s.wait(time.Second).firing[subject{cluster: "a"}].Annotations; got["reason"]+": "+got["description"] != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	s.send("a", &events.Check{Name: "Till", Status: events.False, Reason: "Jammed", Message: "drawer 2"})
	describes("Jammed: drawer 2")
	s.object("App", "pos", events.False)
	describes("NewCause: App/pos is not ready, and is not acknowledged")
	s.object("App", "pos", events.True).send("a", &events.Check{Name: "Till", Deleted: true}).object("Node", "n1", events.False)
	describes("NodeSays: 1 of 1 not ready: n1")
}

func TestAnAlertOfTheLastReleaseKeepsItsLabels(t *testing.T) {
	s := graceless(t)
	s.firing = map[subject]alert{{cluster: "a"}: {Labels: map[string]string{"alertname": Unhealthy, "severity": "warning", "shard": "main", "cluster": "a"}}}
	s.object("Node", "n1", events.False).wait(6 * time.Minute).blames("warning")
	if len(s.raised) > 0 {
		t.Errorf("raised %q", s.raised)
	}
}

func TestAnAckMutesOnlyWhatWasKnown(t *testing.T) {
	s := graceless(t).object("App", "db", events.False).want("a is unhealthy")
	s.send("", &events.Ack{Cluster: "a", For: events.Duration(10 * time.Minute)}).wait(time.Second).want()
	s.object("App", "pos", events.False).want("a is unhealthy").blames("warning App/pos App")
	s.object("App", "pos", events.True).want()
	s.cut("a").wait(2 * time.Minute).want("a is silent")
	s.says(events.True, "a").wait(7 * time.Minute).want()
	s.wait(time.Minute).want("a is unhealthy").blames("warning App/db App")
}
