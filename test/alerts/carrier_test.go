//go:build real

package alerts_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/sim"
	"github.com/fleetstream/fleetstream/internal/projections/alerts"
	"github.com/fleetstream/fleetstream/internal/projections/live"
	"github.com/fleetstream/fleetstream/processors"
	"github.com/fleetstream/fleetstream/test/harness"
)

// leftOut thins the simulator's four equal carriers, so that of 4,800 sites the 1,200 on LTE and
// 1,800 others remain.
func leftOut(e events.Entry) bool {
	name := e.Cluster
	if register, ok := e.Payload.(*events.Register); ok {
		name = register.Cluster
	}
	n, _ := strconv.Atoi(strings.TrimPrefix(name, "shop-"))
	return n > 2400 && n%4 != 3
}

func TestRealACarriersOutageIsOnePage(t *testing.T) {
	t.Parallel()
	am := harness.StartAlertmanager(t)
	to, err := alerts.ParseURL(am.URL)
	harness.Must(t, err)
	start := time.Now().Add(-time.Hour)
	fleet := sim.New(sim.Config{Seed: 7, Clusters: 4800, Start: start, Ticks: true, Outages: []sim.CarrierOutage{
		{Carrier: sim.LTE, After: time.Minute, For: 5 * time.Minute, Trickle: 12 * time.Minute, StayDead: 3},
	}})
	fold, view := processors.New(processors.Options{}), live.New("main")
	sender := alerts.NewSender(alerts.Config{Alertmanager: to, Shard: "main", ExternalURL: "https://fleet.example"})

	raised, mostSilent := map[string]bool{}, 0
	var batch events.Batch
	play := func(until time.Duration) {
		for now := start; now.Sub(start) < until; {
			var e events.Entry
			if now, e = fleet.Next(); leftOut(e) {
				continue
			}
			data, err := events.Msgpack.EncodePayload(e.Payload)
			harness.Must(t, err)
			subject := events.EntrySubject("main", e.Cluster, e.Payload.EntryType())
			batch.Events = append(batch.Events, fold.Apply(events.Record{Seq: fold.Position().LogSeq + 1, Time: now, Subject: subject, Data: data})...)
			if e.Payload.EntryType() != events.EntryTick {
				continue
			}
			harness.Must(t, view.Apply(t.Context(), batch))
			batch.Events = nil
			sent := sender.Stats().Sent
			harness.Must(t, sender.Sync(t.Context(), alerts.Moment{Fleet: view.Fleet(), Now: now}))
			if all, ok := view.Fleet().Group(events.GroupAll); ok && now.Sub(start) > time.Minute {
				mostSilent = max(mostSilent, all.Counts.Ready.Unknown)
			}
			if sender.Stats().Sent > sent { // an alert that lasts one simulated second counts too
				for _, a := range am.Firing() {
					raised[a.String()] = true
				}
			}
		}
	}

	play(20 * time.Minute)
	am.AwaitPages("FleetGroupDisrupted lte firing")
	if got := am.Firing(); len(got) != 1 || got[0].Labels["carrier"] != "lte" {
		t.Errorf("firing %+v, want the group with its carrier", got)
	}
	play(30 * time.Minute)
	want, pages := []string{"FleetGroupDisrupted lte"}, []string{"FleetGroupDisrupted lte resolved"}
	for _, dead := range []int{3, 7, 11} {
		silent := fmt.Sprintf("FleetClusterSilent shop-%04d", dead)
		want, pages = append(want, silent), append(pages, silent+" firing")
	}
	am.AwaitPages(pages...)
	if got := slices.Sorted(maps.Keys(raised)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("raised %q, want %q", got, want)
	}
	if sites := len(slices.Collect(view.Fleet().Clusters())); sites != 3000 || mostSilent != 1200 {
		t.Errorf("%d of %d sites fell silent, want 1200 of 3000", mostSilent, sites)
	}
}
