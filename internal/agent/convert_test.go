package agent

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors"
)

func TestAHubThatIgnoresVerdictsStillTellsHealthyFromBroken(t *testing.T) {
	const ready = `"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}`
	s := newInformers(idleMirror(t), Config{Log: zerolog.Nop()})
	for _, c := range []struct {
		group, kind, fields string
		want                events.Status
	}{
		{"kustomize.toolkit.fluxcd.io", "Kustomization", `"spec": {"suspend": true}, ` + ready, events.True},
		{"kustomize.toolkit.fluxcd.io", "Kustomization", ready, events.Unknown},
		{fluxSources, "HelmRepository", `"spec": {"type": "oci"}`, events.True},
		{"argoproj.io", "Application", `"status": {"health": {"status": "Healthy"}, "sync": {"status": "Synced"}}`, events.True},
		{"argoproj.io", "Application", `"status": {"health": {"status": "Degraded"}, "sync": {"status": "Synced"}}`, events.False},
	} {
		r := resource{kind: c.kind}
		r.Group, r.Version = c.group, "v1"
		read, err := s.readObject(r, []byte(`{"metadata": {"name": "a", "generation": 2}, `+c.fields+`}`))
		must(t, err)
		_, object := read.workload()
		object.Verdict = nil
		data, err := events.Msgpack.EncodePayload(object)
		must(t, err)
		var got events.Status
		for _, e := range processors.New(processors.Options{}).Apply(events.Record{Seq: 1, Time: time.Now(), Subject: events.EntrySubject("main", "shop", events.EntryObject), Data: data}) {
			if e, ok := e.(*events.ObjectEvent); ok {
				got = e.Status
			}
		}
		if got != c.want {
			t.Errorf("%s with %s is %s, want %s", c.kind, c.fields, got, c.want)
		}
	}
}
