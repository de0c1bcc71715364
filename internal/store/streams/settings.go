package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/fleetstream/fleetstream/events"
)

// LeaseTTL is how long a lease outlives its holder.
const LeaseTTL = 5 * time.Second

// Each stream records the version of what it holds, and the status stream its encoding.
const (
	format      = 1
	formatKey   = "fleetstream.format"
	encodingKey = "fleetstream.encoding"
)

// ErrSettings means that a shard's streams cannot be used as they are, so that waiting is no use.
var ErrSettings = errors.New("unusable stream")

// Settings are an operator's choices for a shard.
type Settings struct {
	Replicas int
	// Encoding is fixed when the shard is created. Empty means the shard's own, or else msgpack.
	Encoding              events.Encoding
	LogBytes, StatusBytes int64
	// FirstEntry is the sequence at which a log that has to be created begins, if not 1.
	FirstEntry uint64
	// Embedded says that the server lives and dies with the hub.
	Embedded bool
}

// LeastServer is the first NATS release with atomic batches. An older one stores their messages one by one.
const LeastServer = "2.12.0"

// CheckServer returns ErrSettings if a connection leads to an older server than LeastServer.
func CheckServer(nc *nats.Conn) error {
	if have, err := utilversion.ParseGeneric(nc.ConnectedServerVersion()); err == nil && have.LessThan(utilversion.MustParseGeneric(LeastServer)) {
		return fmt.Errorf("%w: NATS %s has no atomic batches; upgrade nats-server to %s or later", ErrSettings, have, LeastServer)
	}
	return nil
}

// Create makes whatever the shard lacks, and brings the size limits of its two streams in line.
func (s Shard) Create(ctx context.Context, set Settings) error {
	if err := CheckServer(s.JS.Conn()); err != nil {
		return err
	}
	for _, want := range s.configs(set) {
		h, err := Stream{js: s.JS, Name: want.Name}.Open(ctx)
		if errors.Is(err, ErrNoShard) {
			_, err = s.JS.CreateStream(ctx, want)
		} else if err == nil {
			err = s.adopt(ctx, h, want, set)
		}
		if err != nil {
			return fmt.Errorf("create %s: %w", want.Name, err)
		}
	}
	return nil
}

func (s Shard) adopt(ctx context.Context, h Handle, want jetstream.StreamConfig, set Settings) error {
	have := h.CachedInfo().Config
	if version, _ := strconv.Atoi(have.Metadata[formatKey]); version > format {
		return fmt.Errorf("%w: it has format %d, and this release reads %d; upgrade fleetstream", ErrSettings, version, format)
	}
	if have.Name == s.Status().Name && set.Encoding != "" && set.Encoding != h.Encoding() {
		return fmt.Errorf("%w: the shard was created with --encoding %s, which cannot change", ErrSettings, h.Encoding())
	}
	if have.Compression == jetstream.NoCompression && want.Compression != have.Compression {
		h.CachedInfo().Config.Compression = want.Compression
		if err := h.Resize(ctx, have.MaxBytes); err != nil {
			return err
		}
	}
	// A limit below what is stored would make the server drop messages. The hub trims to the
	// lower size first, and a later start lowers the limit.
	sized := have.Name == s.Log().Name || have.Name == s.Status().Name
	grows := have.MaxBytes > 0 && want.MaxBytes > have.MaxBytes
	if !grows && (!sized || have.MaxBytes == want.MaxBytes || int64(h.State.Bytes) >= want.MaxBytes/10*9) {
		return nil
	}
	err := h.Resize(ctx, want.MaxBytes)
	if !sized && errors.As(err, new(*jetstream.APIError)) {
		return nil // a bucket's default may have grown beyond the user's server
	}
	return err
}

// Resize sets the stream's size limit.
func (h Handle) Resize(ctx context.Context, bytes int64) error {
	config := h.CachedInfo().Config
	config.MaxBytes = bytes
	_, err := h.of.js.UpdateStream(ctx, config)
	return err
}

// Encoding returns the encoding of a status stream's events.
func (h Handle) Encoding() events.Encoding {
	return cmp.Or(events.Encoding(h.CachedInfo().Config.Metadata[encodingKey]), events.Msgpack)
}

// Fill returns the share of its size limit that the stream uses.
func (h Handle) Fill() float64 {
	return max(0, float64(h.State.Bytes)/float64(h.CachedInfo().Config.MaxBytes))
}

// configs spells out the buckets as streams too, since the KV API cannot ask for atomic batches.
func (s Shard) configs(set Settings) []jetstream.StreamConfig {
	base := func(name string, bytes int64, subjects ...string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name: name, Subjects: subjects, MaxBytes: bytes, Replicas: max(1, set.Replicas),
			Discard:            jetstream.DiscardNew,
			Duplicates:         100 * time.Millisecond, // no message has an id, and a longer window slows a restart
			AllowAtomicPublish: true,
			Metadata:           map[string]string{formatKey: strconv.Itoa(format)},
		}
	}
	prefix := "fleet." + s.Name + "."

	log := base(s.Log().Name, set.LogBytes, prefix+"in.>", prefix+"ctl.>", prefix+"sys.>")
	log.FirstSeq = set.FirstEntry

	status := base(s.Status().Name, set.StatusBytes, prefix+"status.>")
	status.Metadata[encodingKey] = string(cmp.Or(set.Encoding, events.Msgpack))

	state := base(s.State().Name, max(1<<30, set.StatusBytes), "$KV."+s.StateBucket()+".>")
	state.MaxMsgsPerSubject, state.AllowRollup, state.AllowMsgTTL = 1, true, true

	checkpoints := base(s.Checkpoints().Name, max(1<<30, set.StatusBytes/2), "$O."+s.CheckpointBucket()+".C.>", "$O."+s.CheckpointBucket()+".M.>")
	checkpoints.AllowRollup = true

	lease := base("KV_"+s.LeaseBucket(), 1<<20, "$KV."+s.LeaseBucket()+".>")
	lease.MaxMsgsPerSubject, lease.AllowRollup, lease.MaxAge = 1, true, LeaseTTL
	if set.Embedded {
		// A restarted hub need not wait out its own lease. The user's servers may have no memory store.
		lease.Storage = jetstream.MemoryStorage
		// Only here can the hub take a damaged compressed block out of the way. The log stays plain: its reader
		// would stand still while each block is compressed, and damage would cost a whole block of entries.
		status.Compression, state.Compression = jetstream.S2Compression, jetstream.S2Compression
		// The bucket has one writer, and the status stream gives it again: see Stream.Pour.
		state.PersistMode, state.AllowAtomicPublish = jetstream.AsyncPersistMode, false
	}
	return []jetstream.StreamConfig{log, status, state, checkpoints, lease}
}

// Hazard is a setting under which a stream can lose data or stop.
type Hazard struct {
	Stream, Problem, Remedy string
}

// Hazards inspects the shard's two streams, which an operator may have created or edited.
func (s Shard) Hazards(ctx context.Context, replicas int) ([]Hazard, error) {
	var found []Hazard
	for _, stream := range []Stream{s.Log(), s.Status()} {
		h, err := stream.Open(ctx)
		if err != nil {
			return nil, err
		}
		c := h.CachedInfo().Config
		edit := "nats stream edit " + c.Name + " "
		recreate := "back up, delete the stream, and restore"
		for _, check := range []struct {
			unsafe          bool
			problem, remedy string
		}{
			{c.Storage != jetstream.FileStorage, "is kept in memory, so a restart loses it", recreate},
			{c.Retention != jetstream.LimitsPolicy, "drops messages once they are consumed", recreate},
			{c.PersistMode == jetstream.AsyncPersistMode, "acknowledges before it writes", recreate},
			{c.Discard != jetstream.DiscardNew, "drops acknowledged messages when full", edit + "--discard new"},
			{c.MaxBytes <= 0, "has no size limit, so it can block every other stream", edit + "--max-bytes 4GiB"},
			{c.MaxAge > 0, "expires messages that no snapshot covers yet", edit + "--max-age 0"},
			{c.MaxMsgs > 0, "limits its number of messages", edit + "--max-msgs=-1"},
			{c.MaxMsgsPerSubject > 0, "drops old messages of a subject, which leaves holes", edit + "--max-msgs-per-subject=-1"},
			{c.MaxMsgSize > 0 && c.MaxMsgSize < 1<<20, "refuses messages under 1 MiB", edit + "--max-msg-size=-1"},
			{c.AllowRollup, "lets a publisher erase it with a header", edit + "--no-allow-rollup"},
			{c.AllowMsgTTL || c.AllowMsgSchedules, "lets a publisher expire or schedule messages", recreate},
			{c.DenyPurge, "cannot be trimmed", recreate},
			{!c.AllowAtomicPublish, "refuses atomic batches", edit + "--allow-batch"},
			{c.Replicas < replicas, fmt.Sprintf("has %d of %d replicas", c.Replicas, replicas), edit + "--replicas " + strconv.Itoa(replicas)},
		} {
			if check.unsafe {
				found = append(found, Hazard{c.Name, check.problem, check.remedy})
			}
		}
	}
	return found, nil
}

// LogConfig returns the settings with which Create makes the log.
func (s Shard) LogConfig(set Settings) jetstream.StreamConfig { return s.configs(set)[0] }
