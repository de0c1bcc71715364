package processors_test

import (
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

func TestAnAckCoversTheFaultsOfItsTime(t *testing.T) {
	f := newFleet(t).patient().probe("a", "True")
	ack := func() *events.Acknowledgement {
		x, _ := f.fold.Explain("a")
		return x.Ack
	}
	f.ctl("ack", `"cluster":"a","for":"1h"`)
	equal(t, "cluster: has no fault to acknowledge", last[*events.RejectedEvent](f).Error)

	object := func(name, status string) {
		f.send("object", "a", `"kind":"App","namespace":"apps","name":"`+name+`","verdict":{"status":"`+status+`"}`)
	}
	object("db", "False")
	object("pos", "True")
	f.at("10s").ctl("ack", `"cluster":"a","for":"1h","reason":"known"`)
	equal(t, &events.Acknowledgement{Until: instant("1h10s"), Reason: "known", Causes: []string{"App/apps/db"}}, ack())

	object("pos", "False")
	f.until("5m")
	equal(t, "", ack().NewCause)
	f.until("6m")
	equal(t, "App/apps/pos", last[*events.HealthEvent](f).Ack.NewCause)
	object("pos", "True")
	equal(t, "", ack().NewCause)

	f.until("1h11s")
	equal(t, instant("1h10s"), last[*events.HealthEvent](f).Time)
	equal(t, nil, ack())
}

func TestAnnotationsAreNoPartOfTheSpec(t *testing.T) {
	f := newFleet(t).ctl("register", `"cluster":"a","annotations":{"address":"1 High St","hours":"Mon 8-20"}`)
	f.ctl("label", `"cluster":"a","replace":true,"annotations":{"hours":"","timezone":"Europe/Berlin"}`)
	spec := last[*events.SpecEvent](f)
	equal(t, map[string]string{"address": "1 High St", "timezone": "Europe/Berlin"}, spec.Annotations)
	equal(t, 1, spec.Generation)
}
