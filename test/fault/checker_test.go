// Package fault breaks hubs and NATS servers under load, and checks that status comes out the same.
package fault

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/test/harness"
)

// check returns an error unless the stored events equal a fresh fold, in that many epochs if no tail was cut.
func check(t *testing.T, c *client.Client, epochs int, cut bool) error {
	t.Helper()
	found := harness.Epochs(t, c)
	for i, e := range found {
		if e.DiffersAt > 0 && (!cut || i == len(found)-1) {
			return fmt.Errorf("stored events differ from a fresh fold: %+v", found)
		}
	}
	if len(found) > epochs && !cut {
		return fmt.Errorf("a resync that no fault called for: %+v", found)
	}
	if found[len(found)-1].Equal == 0 {
		return fmt.Errorf("nothing was compared: %+v", found)
	}
	return nil
}

// A write is held up on its way until another hub has taken over and written the same event. Only
// the expected sequence keeps it out then, and without that the checker must notice.
func TestLateWriteOfAReplacedHub(t *testing.T) {
	for _, guarded := range []bool{true, false} {
		t.Run(fmt.Sprintf("expected sequence checked=%t", guarded), func(t *testing.T) {
			t.Parallel()
			server := harness.StartNATS(t, 1)[0]
			link := harness.StartProxy(t, server.Address)
			var armed atomic.Bool
			held, released := make(chan struct{}), make(chan struct{})
			release := sync.OnceFunc(func() { close(released) })
			defer release()
			link.Tap(func(data []byte) {
				if bytes.Contains(data, []byte("HPUB fleet.main.status.cluster.b.")) && armed.Swap(false) {
					if !guarded {
						copy(data, bytes.ReplaceAll(data, []byte("Nats-Expected-Last-Sequence"), []byte("Not-An-Expected-Sequence-No")))
					}
					close(held)
					<-released
				}
			})
			first := harness.StartHub(t, func(c *hub.Config) { c.NATS.URL = "nats://" + link.Address() })
			second := harness.StartHub(t, func(c *hub.Config) { c.NATS.URL = "nats://" + server.Address })
			c := second.Client()
			harness.Publish(t, c, harness.Probe("a", events.True))
			harness.AwaitCondition(t, c, "a", events.ConditionReady, events.True)

			armed.Store(true)
			harness.Publish(t, c, harness.Probe("b", events.True))
			harness.Eventually(t, func() error {
				if armed.Load() {
					return fmt.Errorf("the first hub has not written")
				}
				return nil
			})
			<-held
			harness.AwaitCondition(t, c, "b", events.ConditionReady, events.True)
			release()
			first.Stop() // it waits for an answer about its lease, which comes behind the late write
			harness.Publish(t, c, harness.Probe("c", events.True))
			harness.AwaitCondition(t, c, "c", events.ConditionReady, events.True)

			if guarded {
				harness.Must(t, check(t, c, 1, false))
				return
			}
			harness.Eventually(t, func() error {
				if check(t, c, 1, false) == nil {
					return fmt.Errorf("the checker finds nothing wrong")
				}
				return nil
			})
		})
	}
}
