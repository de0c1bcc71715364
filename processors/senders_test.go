package processors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// sender probes cluster a every 10 s from one second to another, counting on from seq.
type sender struct {
	source, status string
	from, to, seq  int
}

func TestSingleAgent(t *testing.T) {
	const end = 900
	quiet := []string{"0 True"}
	for name, c := range map[string]struct {
		senders []sender
		want    []string
	}{
		"a restart":            {[]sender{{"x", "True", 0, 100, 1}, {"y", "True", 105, end, 1}}, quiet},
		"two rolling updates":  {[]sender{{"x", "True", 0, 160, 1}, {"y", "True", 105, 360, 1}, {"z", "True", 307, end, 1}}, quiet},
		"each probe resent":    {[]sender{{"x", "True", 0, end, 1}, {"x", "True", 3, end, 1}}, quiet},
		"the last two resent":  {[]sender{{"x", "True", 0, end, 1}, {"x", "True", 12, end, 1}, {"x", "True", 3, end, 1}}, quiet},
		"two sources":          {[]sender{{"x", "True", 0, end, 1}, {"y", "True", 105, 400, 1}}, []string{"0 True", "200 False", "440 True"}},
		"three sources":        {[]sender{{"x", "True", 0, end, 1}, {"y", "True", 3, end, 1}, {"z", "True", 6, end, 1}}, []string{"0 True", "100 False"}},
		"one without a source": {[]sender{{"x", "True", 0, end, 1}, {"", "True", 5, end, 1}}, []string{"0 True", "100 False"}},
		"a clone behind":       {[]sender{{"x", "True", 0, end, 500}, {"x", "False", 105, 400, 1}}, []string{"0 True", "195 False", "435 True"}},
		"a clone in step":      {[]sender{{"x", "True", 0, end, 1}, {"x", "False", 5, end, 1}}, []string{"0 True", "95 False"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			for second := range end {
				f.now = origin.Add(time.Duration(second) * time.Second)
				for _, s := range c.senders {
					if n := second - s.from; n >= 0 && n%10 == 0 && second < s.to {
						f.send("probe", "a", fmt.Sprintf("'status':'%s','source':'%s','sourceSeq':%d", s.status, s.source, s.seq+n/10))
					}
				}
				if second%10 == 8 {
					f.send("check", "a", fmt.Sprintf("'name':'Till','status':true,'source':'checker','sourceSeq':%d", second))
				}
			}
			equal(t, c.want, f.moves())
			health := last[*events.HealthEvent](f)
			equal(t, health.Condition("Healthy").Status == events.False, health.Condition("SingleAgent").Type != "")
		})
	}
}
