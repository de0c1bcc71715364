package access

import (
	"time"

	"github.com/fleetstream/fleetstream/internal/access/auth"
)

// cutOffFor is how long a site that floods the gate is kept from connecting.
const cutOffFor = time.Minute

func (c *Control) cutOff(key string) {
	if _, already := c.barred.LoadOrStore(key, true); !already {
		time.AfterFunc(cutOffFor, func() { c.barred.Delete(key) })
		c.cut([]string{key})
	}
}

// welcome returns whose key this is, if it is good and not cut off.
func (c *Control) welcome(key string) (auth.Identity, bool) {
	_, barred := c.barred.Load(key)
	id, good := c.Holder(key)
	return id, good && !barred
}
