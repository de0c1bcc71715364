package when

import (
	"testing"
	"time"
)

func TestTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now":                       "2026-03-10T12:00:00Z",
		"2h":                        "2026-03-10T10:00:00Z",
		" 7D ":                      "2026-03-03T12:00:00Z",
		"1d12h":                     "2026-03-09T00:00:00Z",
		"2026-01-31":                "2026-01-31T00:00:00Z",
		"2026-01-31 08:15":          "2026-01-31T08:15:00Z",
		"2026-01-31t08:15:00+02:00": "2026-01-31T06:15:00Z",
	} {
		if got, err := Time(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q gives %s (%v), want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "soon", "30", "-2h", "nand", "1e9d", "1d-2h", "01/02/2026", "2026-02-30"} {
		if got, err := Time(text, now); err == nil {
			t.Errorf("%q gives %s, want an error", text, got)
		}
	}
}
