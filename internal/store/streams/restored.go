package streams

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A restored status stream will use sequences again that subscribers have seen. It carries a mark
// until a resync has told them so.
const restoredKey = "fleetstream.restored"

// MarkRestored marks the settings of a status stream, and leaves those of any other as they are.
func MarkRestored(config *jetstream.StreamConfig) {
	if strings.HasPrefix(config.Name, Shard{}.Status().Name) && config.Metadata != nil {
		config.Metadata[restoredKey] = "true"
	}
}

// Restored reports whether the stream has the mark.
func (h Handle) Restored() bool { return h.CachedInfo().Config.Metadata[restoredKey] != "" }

// ClearRestored removes the mark.
func (h Handle) ClearRestored(ctx context.Context) error {
	config := h.CachedInfo().Config
	delete(config.Metadata, restoredKey)
	_, err := h.of.js.UpdateStream(ctx, config)
	return err
}
