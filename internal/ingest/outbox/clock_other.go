//go:build !linux

package outbox

import "time"

func sinceBoot() (boot string, uptime time.Duration, ok bool) { return "", 0, false }
