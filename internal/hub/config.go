package hub

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access"
	"github.com/fleetstream/fleetstream/internal/access/gate"
	"github.com/fleetstream/fleetstream/internal/store/archive"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Config sets up a hub. Start from Defaults.
type Config struct {
	// Data is the folder in which the hub keeps its files.
	Data string
	// Listen is the address of the embedded NATS server, and HTTP that of the web server.
	Listen, HTTP string
	// Sync is the embedded server's time between fsyncs; 0 syncs every write.
	Sync time.Duration
	// NATS, if it has a URL, is used in place of the embedded server.
	NATS client.Config

	Shards            []string
	Streams           streams.Settings
	LogAge, StatusAge time.Duration
	// SQL is the URL of a PostgreSQL database to use in place of SQLite, and SQLAge how long either keeps history.
	SQL    string
	SQLAge time.Duration
	// SQLBytes bounds the history. With 0 it is DefaultSQLBytes, unless the history is larger already.
	SQLBytes int64
	// Archive is where the log is kept beyond LogAge, for ArchiveAge: a folder, an S3 URL or "off". Empty is the data folder.
	Archive    string
	ArchiveAge time.Duration
	// ArchiveBytes bounds it, for all shards together. With 0 that depends on where it is.
	ArchiveBytes int64
	// SegmentAge is how long an entry may wait to be archived, and never over half of LogAge.
	SegmentAge time.Duration
	// Rules stands in for processors.Rules, to rehearse an upgrade.
	Rules int

	// Profile serves Go's profiles under /debug/pprof/.
	Profile bool

	Security access.Options
	Observe  Observe
	Log      zerolog.Logger
}

// DefaultSQLBytes fits into 20 GiB beside the streams, with the copy that a backup makes.
const DefaultSQLBytes = 4 << 30

// Defaults returns the settings of a hub that is given no flags.
func Defaults() Config {
	const day = 24 * time.Hour
	return Config{
		Data: "fleetstream-data", Listen: "127.0.0.1:4222", HTTP: "127.0.0.1:8480",
		Shards:  []string{events.DefaultShard},
		Streams: streams.Settings{Replicas: 1, LogBytes: 4 << 30, StatusBytes: 4 << 30},
		LogAge:  7 * day, StatusAge: 90 * day, SQLAge: 400 * day, ArchiveAge: 400 * day, SegmentAge: archive.SegmentAge,
		Security: access.Options{Limit: gate.DefaultLimit},
		Log:      zerolog.Nop(),
	}
}

func (c Config) embedded() bool { return c.NATS.URL == "" }

// Validate refuses settings that cannot work, in the words of the flags.
func (c Config) Validate() error {
	for i, shard := range c.Shards {
		if err := events.ValidateShardName(shard); err != nil {
			return err
		}
		if slices.Index(c.Shards, shard) != i {
			return fmt.Errorf("--shard %s is given twice", shard)
		}
	}
	if err := c.Observe.validate(); err != nil {
		return err
	}
	switch enc := c.Streams.Encoding; {
	case len(c.Shards) == 0:
		return errors.New("--shard needs a name")
	case enc != "" && enc != events.Msgpack && enc != events.JSON:
		return fmt.Errorf("--encoding %q must be msgpack or json", enc)
	case c.Streams.Replicas < 1 || c.Streams.Replicas > 5:
		return errors.New("--replicas must be from 1 to 5")
	case c.Streams.Replicas > 1 && c.embedded():
		return errors.New("--replicas above 1 needs a NATS cluster: give --nats")
	case min(c.Streams.LogBytes, c.Streams.StatusBytes) < 64<<10:
		return errors.New("--log-size and --status-size must be 64KiB or more")
	case c.SQLBytes != 0 && c.SQLBytes < 1<<20:
		return errors.New("--sql-size must be 1MiB or more")
	case c.ArchiveBytes != 0 && c.ArchiveBytes < 64<<10:
		return errors.New("--archive-size must be 64KiB or more")
	case c.ArchiveAge < time.Second:
		return errors.New("--archive-retention must be 1s or more")
	case min(c.LogAge, c.StatusAge, c.SQLAge) < time.Second:
		return errors.New("--log-retention, --status-retention and --sql-retention must be 1s or more")
	}
	if _, _, err := c.openArchive(); err != nil {
		return err
	}
	return c.access().Validate()
}

func (c Config) access() access.Config {
	return access.Config{Options: c.Security, Data: c.Data, Listen: c.Listen, External: !c.embedded(), HTTP: c.HTTP, ExternalURL: c.Observe.ExternalURL, Log: c.Log}
}

// Authenticates reports whether the hub will require credentials.
func (c Config) Authenticates() bool { return c.access().Authenticates() }
