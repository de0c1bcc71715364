package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"time"
)

// Slot is the place of a segment in the chain, and gives its name.
type Slot struct {
	// N counts a shard's segments, and Run its runs, from 1.
	N   uint64 `json:"n"`
	Run int    `json:"run"`
	// First is the sequence of the first entry, and Day the UTC date of all.
	First uint64 `json:"first"`
	Day   string `json:"day"`
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func folderOf(shard string) string { return "shard=" + shard + "/" }

func (s Slot) name(shard string) string {
	return fmt.Sprintf("%sday=%s/%08d-run%d-seq%d.parquet", folderOf(shard), s.Day, s.N, s.Run, s.First)
}

func parseSlot(shard, name string) (s Slot, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(name, folderOf(shard)), "day=%10s/%d-run%d-seq%d.parquet", &s.Day, &s.N, &s.Run, &s.First)
	_, notDay := time.Parse(time.DateOnly, s.Day)
	return s, err == nil && notDay == nil && s.name(shard) == name
}

// Listed is a segment's file.
type Listed struct {
	File
	Slot
}

// Catalog is what one shard had in an archive when it was listed, oldest first.
type Catalog struct {
	Segments  []Listed
	Snapshots []Snapshot

	files Reader
	shard string
}

// List reads a shard's catalog from the names of its files. With no files, it is empty.
func List(ctx context.Context, files Reader, shard string) (*Catalog, error) {
	c := &Catalog{files: files, shard: shard}
	if files == nil {
		return c, nil
	}
	all, err := files.List(ctx, folderOf(shard))
	if err != nil {
		return nil, fmt.Errorf("list the archive: %w", err)
	}
	for _, file := range all {
		if slot, ok := parseSlot(shard, file.Name); ok {
			c.Segments = append(c.Segments, Listed{file, slot})
		} else if snapshot, ok := parseSnapshot(shard, file); ok {
			c.Snapshots = append(c.Snapshots, snapshot)
		}
	}
	slices.SortFunc(c.Segments, func(a, b Listed) int { return cmp.Or(cmp.Compare(a.N, b.N), cmp.Compare(a.First, b.First)) })
	slices.SortFunc(c.Snapshots, func(a, b Snapshot) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.LogSeq, b.LogSeq)) })
	return c, nil
}

// Shards returns the shards of which an archive holds segments.
func Shards(ctx context.Context, files Reader) (shards []string, err error) {
	all, err := files.List(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("list the archive: %w", err)
	}
	for _, file := range all {
		shard, _, _ := strings.Cut(strings.TrimPrefix(file.Name, "shard="), "/")
		if _, ok := parseSlot(shard, file.Name); ok {
			shards = append(shards, shard)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(shards))), nil
}

// Files returns the segments' files, and then the snapshots'.
func (c *Catalog) Files() (files []File) {
	for _, s := range c.Segments {
		files = append(files, s.File)
	}
	for _, s := range c.Snapshots {
		files = append(files, s.File)
	}
	return files
}

// fault names the file that an error is about.
func fault(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fault(name, ErrMissing)
	case errors.Is(err, ErrMissing), errors.Is(err, ErrDamaged):
		return fmt.Errorf("the archive's %s is %w", name, err)
	}
	return fmt.Errorf("read the archive's %s: %w", name, err)
}

// IsFault reports whether err is about a missing or damaged file, so that trying again is no use.
func IsFault(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) }

func (c *Catalog) read(ctx context.Context, file File) ([]byte, error) {
	if file.Size == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrDamaged)
	}
	return c.files.Read(ctx, file.Name, 0, file.Size)
}

// Header checks a segment's file, and returns its header.
func (c *Catalog) Header(ctx context.Context, at Listed) (h Header, err error) {
	data, err := c.read(ctx, at.File)
	if err == nil {
		_, h, err = openSegment(data)
	}
	return h, fault(at.Name, cmp.Or(err, h.belongs(at)))
}

// Segment reads a segment.
func (c *Catalog) Segment(ctx context.Context, at Listed) (s *Segment, err error) {
	data, err := c.read(ctx, at.File)
	if err == nil {
		s, err = decode(data, func() {})
	}
	if err == nil {
		err = s.belongs(at)
	}
	return s, fault(at.Name, err)
}

func (h Header) belongs(at Listed) error {
	if name := h.Slot.name(h.Shard); name != at.Name {
		return fmt.Errorf("%w: it was written as %s", ErrDamaged, name)
	}
	return nil
}

// Check reads a listed file, and returns an error unless it is whole.
func (c *Catalog) Check(ctx context.Context, file File) (err error) {
	if slot, ok := parseSlot(c.shard, file.Name); ok {
		_, err = c.Header(ctx, Listed{file, slot})
	} else {
		_, _, err = c.Load(ctx, Snapshot{File: file})
	}
	return err
}

// index returns the place of the last segment that begins no later than an entry of a run, or -1.
func (c *Catalog) index(run int, seq uint64) int {
	i, _ := slices.BinarySearchFunc(c.Segments, seq+1, func(s Listed, next uint64) int {
		return cmp.Or(cmp.Compare(s.Run, run), cmp.Compare(s.First, next))
	})
	return i - 1
}

// After yields the chain from the segment in which a run goes on after a sequence, to its end, through
// any breaks. A missing or damaged segment ends it with an error.
func (c *Catalog) After(ctx context.Context, run int, seq uint64) iter.Seq2[*Segment, error] {
	return func(yield func(*Segment, error) bool) {
		i := c.index(run, seq+1)
		if i < 0 {
			yield(nil, fault(fmt.Sprintf("segment with entry %d", seq+1), ErrMissing))
			return
		}
		for ; i < len(c.Segments); i++ {
			s, err := c.Segment(ctx, c.Segments[i])
			if err != nil {
				yield(nil, err)
				return
			}
			next := s.Next
			if s.Slot.Run >= run && !yield(s, nil) {
				return
			}
			short := next.Run < run || next.Run == run && next.First <= seq
			if last := i+1 == len(c.Segments); last && short || !last && c.Segments[i+1].Slot != next {
				yield(nil, fault(next.name(c.shard), ErrMissing))
				return
			}
		}
	}
}

// Find returns the segment in which to look for an entry, as the log was numbered during a run, and
// the sequence from which a later one takes its place. A log that lost its tail uses sequences again.
func (c *Catalog) Find(run int, seq uint64) (at Listed, until uint64, ok bool) {
	until = ^uint64(0)
	for _, s := range slices.Backward(c.Segments) {
		switch {
		case s.Run > run:
		case s.First <= seq:
			return s, until, true
		default:
			until = min(until, s.First)
		}
	}
	return Listed{}, until, false
}

// Missing names the segments that the chain lacks, as far as the names of the others tell.
func (c *Catalog) Missing() (faults []error) {
	if len(c.Snapshots) > 0 && c.index(c.Snapshots[0].Run, c.Snapshots[0].LogSeq+1) < 0 {
		faults = append(faults, fault(fmt.Sprintf("segment with entry %d", c.Snapshots[0].LogSeq+1), ErrMissing))
	}
	for i := 1; i < len(c.Segments); i++ {
		if before := c.Segments[i-1]; c.Segments[i].N != before.N+1 {
			faults = append(faults, fault(fmt.Sprintf("segment %08d, after %s,", before.N+1, before.Name), ErrMissing))
		}
	}
	return faults
}

// EndsAt returns an error if the chain cannot end before a slot, since a snapshot lies further on.
func (c *Catalog) EndsAt(next Slot) error {
	if slices.ContainsFunc(c.Snapshots, func(s Snapshot) bool { return s.Run > next.Run || s.Run == next.Run && s.LogSeq >= next.First }) {
		return fault(next.name(c.shard), ErrMissing)
	}
	return nil
}

// Reach returns the oldest snapshot from which a run's segments lead to the end of the chain, given
// which files are damaged.
func (c *Catalog) Reach(run int, damaged map[string]error) (Snapshot, bool) {
	whole := len(c.Segments)
	for whole > 0 && damaged[c.Segments[whole-1].Name] == nil && (whole == len(c.Segments) || c.Segments[whole-1].N+1 == c.Segments[whole].N) {
		whole--
	}
	for _, s := range c.Snapshots {
		if s.Run == run && damaged[s.Name] == nil && c.index(run, s.LogSeq+1) >= whole {
			return s, true
		}
	}
	return Snapshot{}, false
}
