package doctor

import (
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/internal/control"
)

// certificateNotice is the same in the alert rule.
const certificateNotice = 21 * 24 * time.Hour

func (e *examination) certificates(list []control.Certificate) {
	for _, c := range list {
		left, severity := time.Until(c.Expires), Warn
		detail := fmt.Sprintf("the %s certificate %q ends on %s, in %.0f days", c.Use, c.Subject, c.Expires.Format(time.DateOnly), left.Hours()/24)
		if left <= 0 {
			severity, detail = Fail, fmt.Sprintf("the %s certificate %q ended on %s", c.Use, c.Subject, c.Expires.Format(time.DateOnly))
		}
		e.note("certificate", left < certificateNotice, severity, detail, "renew it, for once it has expired no site can connect")
	}
}
