package gate

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

func TestASiteThatWaitsAsToldIsNeverCutOff(t *testing.T) {
	var r record
	for i, now := 0, time.Now(); i < 2*maxStrikes; i, now = i+1, now.Add(busyWait) {
		if r.strike(busyWait, 1<<20, now) {
			t.Fatalf("cut off at refusal %d", i)
		}
	}
}

func TestStrikesAreForgivenAtTheirRate(t *testing.T) {
	for perSecond, want := range map[time.Duration]bool{strikesForgiven: false, 3 * strikesForgiven: true} {
		var r record
		cutOff := false
		for i, now := 0, time.Now(); i < 2*maxStrikes && !cutOff; i, now = i+1, now.Add(time.Second/perSecond) {
			cutOff = r.strike(0, 0, now)
		}
		if cutOff != want {
			t.Errorf("at %d a second, cut off: %t", perSecond, cutOff)
		}
	}
}

// everyone is a roster in which each name is its own key.
type everyone struct{ Roster }

func (everyone) Named(role auth.Role, name string) (auth.Identity, bool) {
	return auth.Identity{Role: role, Name: name, Shard: "main", Key: name}, true
}
func (everyone) Use(auth.Identity)            {}
func (everyone) Trusts(auth.Identity, string) {}

func TestAFloodIsCutOffThoughNoAnswerGetsOut(t *testing.T) {
	for subject, want := range map[string]string{
		"in.loud.probe": "loud", "in.loud.trust": "loud", "in.loud.receipt": "loud", "parcel.loud": "loud", "in._token.join": "token",
	} {
		t.Run(subject, func(t *testing.T) {
			cut := make(chan string, 2)
			g := newGate(Config{
				Listener: Listener{Roster: everyone{}}, Shard: streams.Shard{Name: "main"}, Limit: DefaultLimit,
				CutOff: func(key string) { cut <- key },
			})
			g.relays.SetLimit(0) // the writer is busy too
			m := &nats.Msg{Subject: auth.GatePrefix + "fleet.main." + subject, Reply: "inbox", Data: []byte("{}")}
			for range maxStrikes * 3 / 2 {
				g.receive(m)
			}
			select {
			case key := <-cut:
				if key != want {
					t.Errorf("cut off %s", key)
				}
			case <-time.After(time.Minute):
				t.Error("not cut off")
			}
		})
	}
}
