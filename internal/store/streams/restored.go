package streams

import (
	"context"
	"fmt"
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

// CreateRestored makes a shard whose empty streams go on after these sequences, with the mark.
func (s Shard) CreateRestored(ctx context.Context, set Settings, lastEntry, lastEvent uint64) error {
	set.FirstEntry = lastEntry + 1
	for _, config := range s.configs(set) {
		if config.Name == s.Status().Name {
			config.FirstSeq = lastEvent + 1
		}
		if MarkRestored(&config); config.Name == s.State().Name || config.Name == "KV_"+s.LeaseBucket() {
			continue // the hub makes them
		}
		if _, err := s.JS.CreateStream(ctx, config); err != nil {
			return fmt.Errorf("create %s: %w", config.Name, err)
		}
	}
	return nil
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
