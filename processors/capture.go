package processors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tidwall/btree"

	"github.com/fleetstream/fleetstream/processors/internal/snapshot"
)

// One step ends at whichever of these it reaches first.
const (
	stepClusters = 256
	stepBytes    = 64 << 10
)

// Capture takes a snapshot a little at a time, so that a large fold goes on folding meanwhile.
type Capture struct {
	fold *Fold
	head *snapshot.Head

	clusters *btree.Map[string, *cluster] // as they were listed at the start; nil once done
	next     string                       // the first name that no step has reached
	early    map[*cluster][]byte          // clusters that changed before a step reached them
	facts    map[*cluster]snapshot.Facts  // the same, for those of which nothing else has changed
	chunks   [][]byte
	scratch  bytes.Buffer
	encoder  *snapshot.Encoder
	err      error
}

// Capture starts a snapshot of the fold as it is now, without a pass over the clusters. There is
// one at a time: an earlier one that is not done is finished first.
func (f *Fold) Capture() *Capture {
	if f.capture != nil {
		f.capture.finish()
	}
	c := &Capture{fold: f, head: f.saveHead(), clusters: f.clusters.Copy(), early: map[*cluster][]byte{}, facts: map[*cluster]snapshot.Facts{}}
	c.encoder = snapshot.NewEncoder(&c.scratch)
	f.capture = c
	f.captures++
	return c
}

// preserve lets a capture that is under way encode a cluster before it changes.
func (f *Fold) preserve(cl *cluster) {
	if c := f.capture; c != nil && cl.captured != f.captures {
		c.encode(cl)
		c.early[cl] = c.drain()
	}
}

// preserveFacts is preserve for a change to the facts alone. Every cluster probes within seconds, and
// to encode all their inventories that soon would hold the fold up.
func (f *Fold) preserveFacts(cl *cluster) {
	if c := f.capture; c == nil || cl.captured == f.captures || cl.objects == nil && cl.services == nil {
		f.preserve(cl)
	} else if _, held := c.facts[cl]; !held {
		c.facts[cl] = cl.facts.save()
	}
}

func (c *Capture) encode(cl *cluster) {
	saved := cl.save()
	if earlier, held := c.facts[cl]; held {
		saved.Facts = earlier
		delete(c.facts, cl)
	}
	cl.captured = c.fold.captures
	c.err = cmp.Or(c.err, c.encoder.Encode(saved))
}

func (c *Capture) drain() []byte {
	defer c.scratch.Reset()
	return bytes.Clone(c.scratch.Bytes())
}

// Step encodes a few hundred clusters, and reports whether the capture is done. It counts as a use
// of the fold: call it between the fold's own methods, never beside them.
func (c *Capture) Step() (done bool) {
	if c.clusters == nil {
		return true
	}
	count, copied := 0, 0
	done = true
	c.clusters.Ascend(c.next, func(name string, cl *cluster) bool {
		if count++; count > stepClusters || c.scratch.Len()-copied >= stepBytes {
			c.next, done = name, false
		} else if encoded, ok := c.early[cl]; ok {
			c.scratch.Write(encoded)
			copied += len(encoded)
			delete(c.early, cl)
		} else {
			c.encode(cl)
		}
		return done
	})
	c.chunks = append(c.chunks, c.drain())
	if done {
		c.fold.capture = nil
		c.fold, c.clusters = nil, nil
	}
	return done
}

func (c *Capture) finish() {
	for done := false; !done; {
		done = c.Step()
	}
}

// Bytes returns what Snapshot would have returned when the capture began. Once Step has reported
// that it is done, Bytes no longer touches the fold, and may run on another goroutine.
func (c *Capture) Bytes() ([]byte, error) {
	if c.clusters != nil {
		return nil, errors.New("take snapshot: the capture is not done")
	}
	data, err := snapshot.Assemble(c.head, c.chunks)
	if err := cmp.Or(c.err, err); err != nil {
		return nil, fmt.Errorf("take snapshot: %w", err)
	}
	return data, nil
}
