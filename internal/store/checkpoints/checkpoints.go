// Package checkpoints keeps a shard's checkpoints in its object store. A snapshot is the fold at a
// place in the log; a base is the status stream compacted up to a place. Each stands in for what
// is trimmed before it.
package checkpoints

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetstream/fleetstream/internal/store/streams"
)

const (
	format      = 1
	metadataKey = "fleetstream"
	// transferTimeout replaces the library's 5 s, which a large fleet outgrows.
	transferTimeout = 2 * time.Minute
)

// The ways in which a checkpoint can be unreadable.
var (
	ErrDamaged = errors.New("damaged")
	ErrNewer   = errors.New("written by a newer release; upgrade fleetstream")
)

// Kind tells snapshots from bases.
type Kind string

// The two kinds.
const (
	Snapshot Kind = "snapshot"
	Base     Kind = "base"
)

// Checkpoint describes a stored snapshot or base.
type Checkpoint struct {
	Format int  `json:"format"`
	Kind   Kind `json:"kind"`
	// Time is the log time of a snapshot, or the time of a base's last event.
	Time      time.Time `json:"time"`
	LogSeq    uint64    `json:"logSeq,omitempty"`
	LogSum    string    `json:"logSum,omitempty"`
	StatusSeq uint64    `json:"statusSeq"`
	Chain     string    `json:"chain"`
	// Rules are those of the release that took a snapshot. Rules 1 did not say.
	Rules int `json:"rules,omitempty"`
	// Losses counts the lost tails of the log that a snapshot's state has outlived.
	Losses int `json:"losses,omitempty"`
	// Bytes is the room that a listed checkpoint takes.
	Bytes int64 `json:"-"`

	chunks uint32
	nuid   string
}

// Log returns the place of the last entry in a snapshot.
func (c Checkpoint) Log() streams.Mark { return streams.Mark{Seq: c.LogSeq, Sum: c.LogSum} }

// Status returns the place of the last event that the checkpoint accounts for.
func (c Checkpoint) Status() streams.Mark { return streams.Mark{Seq: c.StatusSeq, Sum: c.Chain} }

// Name returns the checkpoint's object name.
func (c Checkpoint) Name() string { return fmt.Sprintf("%s-%d-%d", c.Kind, c.LogSeq, c.StatusSeq) }

// Losses returns the most that any of the snapshots counts.
func Losses(snapshots []Checkpoint) (most int) {
	for _, c := range snapshots {
		most = max(most, c.Losses)
	}
	return most
}

// SinceLoss leaves out the snapshots from which the log no longer leads to the present state.
func SinceLoss(snapshots []Checkpoint) []Checkpoint {
	losses := Losses(snapshots)
	return slices.DeleteFunc(slices.Clone(snapshots), func(c Checkpoint) bool { return c.Losses < losses })
}

// Store is one shard's object store.
type Store struct{ Shard streams.Shard }

// List returns the checkpoints of a kind, oldest first.
func (s Store) List(ctx context.Context, kind Kind) ([]Checkpoint, error) {
	all, err := s.list(ctx)
	return slices.DeleteFunc(all, func(c Checkpoint) bool { return c.Kind != kind }), err
}

// list and Load read the object store's stream themselves: the library's push consumers do not
// cross into a subscriber's account, and its Get waits out the whole timeout for a missing chunk.
func (s Store) list(ctx context.Context) ([]Checkpoint, error) {
	var found []Checkpoint
	err := s.Shard.Checkpoints().Each(ctx, []string{s.subject("M", ">")}, func(m streams.Message) error {
		var object jetstream.ObjectInfo
		var c Checkpoint
		if json.Unmarshal(m.Data, &object) != nil || object.Deleted || json.Unmarshal([]byte(object.Metadata[metadataKey]), &c) != nil {
			return nil // not ours
		}
		if c.Format > format {
			return fmt.Errorf("%s has format %d: %w", object.Name, c.Format, ErrNewer)
		}
		c.Bytes, c.chunks, c.nuid = int64(object.Size), object.Chunks, object.NUID
		found = append(found, c)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list snapshots: %w", err)
	}
	slices.SortStableFunc(found, func(a, b Checkpoint) int {
		return cmp.Or(cmp.Compare(a.LogSeq, b.LogSeq), cmp.Compare(a.StatusSeq, b.StatusSeq))
	})
	return found, nil
}

func (s Store) subject(part, name string) string {
	return "$O." + s.Shard.CheckpointBucket() + "." + part + "." + name
}

// Save stores a checkpoint, at the cost of older snapshots if the bucket is short of room.
func (s Store) Save(ctx context.Context, c Checkpoint, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	c.Format = format
	description, err := json.Marshal(c)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	packed.Grow(len(data))
	w := s2.NewWriter(&packed, s2.WriterConcurrency(1))
	if err := errors.Join(w.EncodeBuffer(data), w.Close()); err != nil {
		return err
	}
	if err := s.makeRoom(ctx, packed.Len()); err != nil {
		return fmt.Errorf("make room for %s: %w", c.Name(), err)
	}
	store, err := s.Shard.JS.ObjectStore(ctx, s.Shard.CheckpointBucket())
	if err == nil {
		_, err = store.Put(ctx, jetstream.ObjectMeta{Name: c.Name(), Metadata: map[string]string{metadataKey: string(description)}}, &packed)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", c.Name(), err)
	}
	return nil
}

// makeRoom thins the snapshots out until so many more bytes leave a fifth of the bucket free. The oldest,
// where the log begins, goes only if they would not fit at all, and the newest never.
func (s Store) makeRoom(ctx context.Context, bytes int) error {
	for swept := false; ; swept = true {
		h, err := s.Shard.Checkpoints().Open(ctx)
		if err != nil {
			return err
		}
		fill := h.Fill() + float64(bytes)/float64(h.CachedInfo().Config.MaxBytes)
		if fill < 0.8 {
			return nil
		}
		snapshots, err := s.List(ctx, Snapshot)
		switch {
		case err != nil:
		case !swept:
			err = s.Sweep(ctx)
		case len(snapshots) > 2:
			err = s.Delete(ctx, snapshots[1])
		case len(snapshots) == 2 && fill > 0.99:
			err = s.Delete(ctx, snapshots[0])
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Load returns the content of a listed checkpoint, or ErrDamaged.
func (s Store) Load(ctx context.Context, c Checkpoint) (data []byte, err error) {
	err = s.read(ctx, c, func(content io.Reader) (err error) {
		data, err = io.ReadAll(content)
		return err
	})
	return data, err
}

// Check is Load without the memory for the content.
func (s Store) Check(ctx context.Context, c Checkpoint) error {
	return s.read(ctx, c, func(content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

func (s Store) read(ctx context.Context, c Checkpoint, use func(content io.Reader) error) error {
	var chunks []io.Reader
	err := s.Shard.Checkpoints().Each(ctx, []string{s.subject("C", c.nuid)}, func(m streams.Message) error {
		chunks = append(chunks, bytes.NewReader(m.Data))
		return nil
	})
	if err != nil {
		return fmt.Errorf("load %s: %w", c.Name(), err)
	}
	if len(chunks) != int(c.chunks) {
		return fmt.Errorf("%s is %w: it has %d of %d chunks", c.Name(), ErrDamaged, len(chunks), c.chunks)
	}
	if err := use(s2.NewReader(io.MultiReader(chunks...))); err != nil { // every block has a checksum
		return fmt.Errorf("%s is %w: %w", c.Name(), ErrDamaged, err)
	}
	return nil
}

// Delete removes listed checkpoints without trace. The library would leave a marker for each.
func (s Store) Delete(ctx context.Context, checkpoints ...Checkpoint) error {
	for _, c := range checkpoints {
		if err := s.purge(ctx, s.subject("M", base64.URLEncoding.EncodeToString([]byte(c.Name()))), s.subject("C", c.nuid)); err != nil {
			return fmt.Errorf("delete %s: %w", c.Name(), err)
		}
	}
	return nil
}

func (s Store) purge(ctx context.Context, subjects ...string) error {
	h, err := s.Shard.Checkpoints().Open(ctx)
	for i := 0; err == nil && i < len(subjects); i++ {
		err = h.Purge(ctx, jetstream.WithPurgeSubject(subjects[i]))
	}
	return err
}

// Sweep removes the chunks of saves that were cut short.
func (s Store) Sweep(ctx context.Context) error {
	h, err := s.Shard.Checkpoints().Open(ctx)
	if err != nil {
		return err
	}
	subjects, err := h.Subjects(ctx, s.subject("C", ">"))
	if err != nil {
		return err
	}
	kept, err := s.list(ctx)
	if err != nil {
		return err
	}
	for _, subject := range subjects {
		if slices.ContainsFunc(kept, func(c Checkpoint) bool { return strings.HasSuffix(subject, "."+c.nuid) }) {
			continue
		}
		last, err := h.Latest(ctx, subject)
		if err == nil && h.CachedInfo().TimeStamp.Sub(last.Time) > transferTimeout {
			err = s.purge(ctx, subject)
		}
		if err != nil {
			return fmt.Errorf("sweep %s: %w", subject, err)
		}
	}
	return nil
}
