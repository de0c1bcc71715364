package cli

import (
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// span words a length of time in its two largest units, such as 3d4h or 2m5s. Unlike a
// time.Duration, it can be a fleet's sum.
func span(length availability.Millis) string {
	if length < 0 {
		return "-" + span(-length)
	}
	units := []struct {
		seconds int64
		name    string
	}{{86400, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}}
	seconds := int64(length+500) / 1000
	for i, unit := range units[:3] {
		if seconds < unit.seconds {
			continue
		}
		text := fmt.Sprint(seconds/unit.seconds, unit.name)
		if rest := seconds % unit.seconds / units[i+1].seconds; rest > 0 {
			text += fmt.Sprint(rest, units[i+1].name)
		}
		return text
	}
	return fmt.Sprint(seconds, "s")
}

func spanBetween(from, to time.Time) string {
	return span(availability.Span{From: from, To: to}.Length())
}
