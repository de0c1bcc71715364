// Package roster keeps who is enrolled and who is revoked, in a KV bucket that all hubs and shards
// share. Each hub follows the bucket into memory, so that a lookup costs no request.
package roster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/retry"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

// Bucket names the KV bucket. Its keys are site.<name> and reader.<name>, and hubs.
const Bucket = "FLEET_ROSTER"

const (
	format    = 1
	formatKey = "fleetstream.format"
	prefix    = "$KV." + Bucket + "."
)

// ErrUnusable means that waiting will not make the roster readable.
var ErrUnusable = errors.New("cannot use the roster")

// Member is a site or a reader. Its Key is that of its latest credentials, and no other is good.
type Member struct {
	Format int `json:"format"`
	auth.Identity
	Enrolled time.Time `json:"enrolled"`
	Revoked  time.Time `json:"revoked,omitzero"`
}

// Config sets up a Roster.
type Config struct {
	JS       jetstream.JetStream
	Replicas int
	// Witness is the path of a file in which the hub notes whom the bucket has held.
	Witness string
	// Cut is called with keys that have stopped being good, before the change is reported done.
	Cut func(keys []string)
	Log zerolog.Logger
}

// Roster is one hub's copy of the bucket. It is safe for concurrent use.
type Roster struct {
	cfg    Config
	stream streams.Stream

	mu      sync.RWMutex
	records map[string]record // by subject
	good    map[string]auth.Identity
	seq     uint64
	// seen holds when each member's newest record was stored, and unsaved says that the witness lacks some.
	seen    map[string]time.Time
	unsaved bool
}

// record is the last message on a subject. A deleted one has no member, but still its sequence.
type record struct {
	Member
	seq     uint64
	stored  time.Time
	damaged bool
}

// New returns an empty roster. Create, Run and Sync fill it.
func New(cfg Config) *Roster {
	return &Roster{cfg: cfg, stream: streams.Bucket(cfg.JS, Bucket), records: map[string]record{}, good: map[string]auth.Identity{}, seen: readWitness(cfg)}
}

func subject(role auth.Role, name string) string {
	return prefix + string(role) + "." + events.ClusterToken(name)
}

// Holder returns whose key this is, unless it is unknown, replaced or revoked.
func (r *Roster) Holder(key string) (auth.Identity, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	id, ok := r.good[key]
	return id, ok
}

// Site returns the site of that name, unless it is unknown or revoked.
func (r *Roster) Site(name string) (auth.Identity, bool) {
	found := r.record(auth.Site, name)
	return found.Identity, found.Key != "" && found.Revoked.IsZero()
}

func (r *Roster) record(role auth.Role, name string) record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.records[subject(role, name)]
}

// Create makes the bucket if there is none.
func (r *Roster) Create(ctx context.Context) error {
	h, err := r.stream.Open(ctx)
	if errors.Is(err, streams.ErrNoShard) {
		_, err = r.cfg.JS.CreateStream(ctx, jetstream.StreamConfig{
			Name: r.stream.Name, Subjects: []string{prefix + ">"}, Replicas: r.cfg.Replicas,
			MaxBytes: 256 << 20, Discard: jetstream.DiscardNew, MaxMsgsPerSubject: 1,
			AllowRollup: true, AllowAtomicPublish: true, Duplicates: 100 * time.Millisecond,
			Metadata: map[string]string{formatKey: strconv.Itoa(format)},
		})
		return err
	}
	if err != nil {
		return err
	}
	version, _ := strconv.Atoi(h.CachedInfo().Config.Metadata[formatKey]) // none is as good as the first
	return checkFormat(version)
}

func checkFormat(version int) error {
	if version > format {
		return fmt.Errorf("%w: %s has format %d, and this release reads %d; upgrade fleetstream", ErrUnusable, Bucket, version, format)
	}
	return nil
}

// Run follows the bucket until ctx ends, or it meets a record of a newer release.
func (r *Roster) Run(ctx context.Context) error {
	reader := r.stream.ReadAfter(streams.Mark{})
	defer reader.Close()
	defer r.saveWitness()
	for saved := time.Now(); ctx.Err() == nil; {
		if time.Since(saved) > time.Second {
			r.saveWitness()
			saved = time.Now()
		}
		batch, err := reader.Next(ctx, time.Second)
		if err != nil {
			r.cfg.Log.Debug().Err(err).Msg("cannot follow the roster")
			_ = retry.Sleep(ctx, 200*time.Millisecond)
		} else if err := r.apply(batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *Roster) apply(batch []streams.Message) error {
	var cut []string
	for _, m := range batch {
		next := record{seq: m.Seq, stored: m.Time}
		if len(m.Data) > 0 && json.Unmarshal(m.Data, &next.Member) != nil {
			r.cfg.Log.Error().Str("subject", m.Subject).Msg("a record of the roster is damaged; enroll that name again")
			next.Member, next.damaged = Member{}, true
		}
		if err := checkFormat(next.Format); err != nil {
			return err
		}
		if lost := r.replace(m.Subject, next); lost != "" {
			cut = append(cut, lost)
		}
	}
	if len(cut) > 0 {
		r.cfg.Cut(cut)
	}
	if len(batch) > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.seq = batch[len(batch)-1].Seq
	}
	return nil
}

// replace returns the key that was good and no longer is, if there is one.
func (r *Roster) replace(subject string, next record) (lost string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.records[subject].Key
	delete(r.good, old)
	r.records[subject] = next
	r.witness(subject, next)
	if next.Key != "" && next.Revoked.IsZero() {
		r.good[next.Key] = next.Identity
	}
	if _, still := r.good[old]; still {
		return ""
	}
	return old
}

// Sync waits until this copy holds all that the bucket holds now.
func (r *Roster) Sync(ctx context.Context) error {
	h, err := r.stream.Open(ctx)
	if err != nil || h.State.Msgs == 0 {
		return err
	}
	for err == nil && r.reached() < h.State.LastSeq {
		err = retry.Sleep(ctx, 2*time.Millisecond)
	}
	return err
}

func (r *Roster) reached() uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.seq
}
