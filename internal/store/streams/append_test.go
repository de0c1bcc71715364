package streams

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestOnlyAStreamAtItsLimitIsFull(t *testing.T) {
	for description, want := range map[string]bool{
		"maximum bytes exceeded":               true,
		"maximum messages exceeded":            true,
		"write 1.blk: no space left on device": false,
		"message too large":                    false,
	} {
		_, err := ParseAck(fmt.Appendf(nil, `{"error":{"code":503,"err_code":10077,"description":%q}}`, description))
		if got := IsFull(fmt.Errorf("append: %w", err)); got != want {
			t.Errorf("%s: got %t", description, got)
		}
	}
}

func TestFit(t *testing.T) {
	for _, c := range []struct{ count, size, want int }{{3, 10, 3}, {1500, 10, maxBatch}, {10, 1 << 20, 4}, {2, 5 << 20, 1}} {
		msgs, one := make([]*nats.Msg, c.count), &nats.Msg{Data: make([]byte, c.size)}
		for i := range msgs {
			msgs[i] = one
		}
		if got := Fit(msgs); got != c.want {
			t.Errorf("%d of %d bytes: got %d, want %d", c.count, c.size, got, c.want)
		}
	}
}
