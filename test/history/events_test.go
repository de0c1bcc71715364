package history

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/store/state"
	"github.com/fleetstream/fleetstream/test/harness"
)

// eventStream is an open request for server-sent events.
type eventStream struct {
	t     *testing.T
	lines *bufio.Scanner
	// id is that of the last message read.
	id string
}

func subscribe(t *testing.T, h *harness.Hub, query, lastID string) *eventStream {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Deadline)
	r := must(http.NewRequestWithContext(ctx, http.MethodGet, h.HTTPURL()+"/v1/events"+query, nil))
	r.Header.Set("Last-Event-ID", lastID)
	response, err := http.DefaultClient.Do(r)
	harness.Must(t, err)
	t.Cleanup(func() { cancel(); response.Body.Close() })
	equal(t, "content type", response.Header.Get("Content-Type"), "text/event-stream")
	s := &eventStream{t: t, lines: bufio.NewScanner(response.Body)}
	name, data := s.message()
	equal(t, "first message", name, "heartbeat")
	conforms(t, "#/components/schemas/Meta", data)
	return s
}

func (s *eventStream) message() (name, data string) {
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "":
			return name, data
		case "event":
			name = value
		case "id":
			s.id = value
		case "data":
			data = value
		}
	}
	s.t.Fatalf("the stream ended: %v", s.lines.Err())
	return "", ""
}

// next returns the next message but a heartbeat, which must have that name.
func (s *eventStream) next(want string) string {
	s.t.Helper()
	for {
		if name, data := s.message(); name != "heartbeat" {
			equal(s.t, "name of "+data, name, want)
			return data
		}
	}
}

func TestEventsResume(t *testing.T) {
	log := newScript().instant()
	for i := range 600 {
		log.probe(float64(i), "old", []string{"True", "False"}[i%2])
	}
	h := log.hub(t)
	c := h.Client()
	awaitStored(t, h)
	consumers := func() int { return must(harness.Shard(c).Status().Open(t.Context())).State.Consumers }
	before := consumers()

	live := subscribe(t, h, "?type=health", "")
	harness.Publish(t, c, harness.Probe("a", events.True), harness.Probe("b", events.True))
	first := live.next("")
	contains(t, first, `"cluster":"a"`, `"shard":"main"`)
	conforms(t, "#/components/schemas/Event", first)
	contains(t, subscribe(t, h, "?type=health", live.id).next(""), `"cluster":"b"`)
	contains(t, subscribe(t, h, "?cluster=b&after=0", "").next(""), `"cluster":"b"`)

	all := subscribe(t, h, "", "0")
	for seq := uint64(1); seq <= parse[events.Header](t, first).Seq+1; seq++ {
		equal(t, "seq", parse[events.Header](t, all.next("")).Seq, seq)
	}
	harness.Eventually(t, func() error {
		if more := consumers() - before; more > 1 {
			return fmt.Errorf("four subscribers have %d consumers", more)
		}
		return nil
	})

	harness.Must(t, state.Compact(t.Context(), harness.Shard(c), 300))
	for i, lost := range []struct{ id, why string }{{"main:0-5", "trimmed"}, {"main:0-999999", "lost its tail"}, {strings.Replace(all.id, ":0-", ":7-", 1), "now another"}} {
		s := subscribe(t, h, "?type=health", lost.id)
		notice := s.next("lost")
		contains(t, notice, lost.why)
		conforms(t, "#/components/schemas/Lost", notice)
		harness.Publish(t, c, harness.Probe(shop(i), events.True))
		contains(t, s.next(""), shop(i))
		harness.AwaitCondition(t, c, shop(i), events.ConditionReady, events.True)
	}
}
