package agent

import (
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// logOnce logs each cause of a lasting trouble once, however often it is met.
type logOnce struct {
	log    zerolog.Logger
	mu     sync.Mutex
	causes []string
}

func (c *logOnce) warn(cause string, err error, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.causes, cause) {
		c.causes = append(c.causes, cause)
		c.log.Warn().Err(err).Msg(message)
	}
}

// clear ends the trouble, and reports whether there was any.
func (c *logOnce) clear() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	had := len(c.causes) > 0
	c.causes = nil
	return had
}
