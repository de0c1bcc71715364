// Package when reads times and durations as operators type them.
package when

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration reads a Go duration, which may begin with a number of days: "90s", "7d", "1d12h".
func Duration(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 36500
	rest, days := strings.ToLower(strings.TrimSpace(text)), 0.0
	var err error
	if before, after, ok := strings.Cut(rest, "d"); ok {
		days, err = strconv.ParseFloat(before, 64)
		rest = "0s" + after
	}
	d, restErr := time.ParseDuration(rest)
	if err != nil || restErr != nil || d < 0 || d > mostDays*day || !(days >= 0 && days <= mostDays) {
		return 0, fmt.Errorf("%q is not a duration, such as 30s, 2h or 7d", text)
	}
	return time.Duration(days*float64(day)) + d, nil
}

// Time reads RFC 3339, a date with or without a time of day (in UTC), "now", or a duration before now.
func Time(text string, now time.Time) (time.Time, error) {
	upper := strings.ToUpper(strings.TrimSpace(text))
	if upper == "NOW" {
		return now.UTC(), nil
	}
	if ago, err := Duration(text); err == nil {
		return now.Add(-ago).UTC(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(upper, " ", "T", 1)); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time, such as 2h (ago), 2026-01-31 or 2026-01-31T08:00:00Z", text)
}
