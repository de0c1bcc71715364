package agent

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFaultIsBelievedOnlyIfItLastsOnAReadyServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a access
		step := func(after time.Duration, f fault, serverReady bool, want string) {
			t.Helper()
			time.Sleep(after)
			if f == noFault {
				a.succeeded()
			} else {
				a.failed(f, serverReady)
			}
			c, got := newCoverage(), "nothing"
			c.add("deployments.apps", byDefault, &a)
			if check := c.check(); check != nil {
				got = string(check.Status) + "/" + check.Reason
			}
			if got != want {
				t.Errorf("the check is %s, want %s", got, want)
			}
		}
		const deleted = "/"
		step(0, failing, false, "nothing")
		step(time.Hour, forbidden, true, "nothing")
		step(time.Second, noFault, true, deleted)
		step(0, forbidden, true, deleted)
		step(time.Minute, forbidden, false, deleted)
		step(time.Minute, forbidden, true, deleted)
		step(time.Minute, forbidden, true, "True/DefaultsNotWatched")
		step(time.Hour, failing, false, "True/DefaultsNotWatched")
		step(0, noFault, true, deleted)
		step(0, failing, true, deleted)
		step(time.Minute, failing, true, deleted)
		step(time.Minute, failing, true, "Unknown/ListFailed")
		step(0, missing, true, deleted)
	})
}
