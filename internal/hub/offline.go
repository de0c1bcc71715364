package hub

import (
	"context"
	"iter"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/broker"
	"github.com/fleetstream/fleetstream/internal/store/backup"
	"github.com/fleetstream/fleetstream/internal/store/folder"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// offline calls work with the streams of a data folder that no hub is serving.
func offline(cfg Config, work func(jetstream.JetStream) error) error {
	lock, err := folder.Claim(cfg.Data)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	b, err := broker.Start(broker.Config{Dir: filepath.Join(cfg.Data, folder.BrokerDir), Sync: time.Minute, Log: cfg.Log})
	if err != nil {
		return err
	}
	defer b.Stop()
	c, err := client.Connect(client.Config{}, b.InProcess())
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c.JetStream())
}

// Seed gives the first shard of a new data folder a past: a log that holds these records.
func Seed(ctx context.Context, cfg Config, records iter.Seq2[events.Record, error]) error {
	return offline(cfg, func(js jetstream.JetStream) error {
		return backup.Seed(ctx, js, streams.Shard{Name: cfg.Shards[0]}.LogConfig(cfg.Streams), records)
	})
}
