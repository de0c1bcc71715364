package processors

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/vmihailenco/msgpack/v5"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/processors/endpoints"
	"github.com/fleetstream/fleetstream/processors/internal/capacity"
	"github.com/fleetstream/fleetstream/processors/internal/groups"
	"github.com/fleetstream/fleetstream/processors/internal/objects"
)

// A snapshot is the magic, one byte of version, a savedFold, each savedCluster by name, and a CRC-32
// of all that. Structs are msgpack arrays, so a new, moved or removed field in any type that these
// two reach is a new version, and Restore must go on reading the old one.
//
// A snapshot holds facts. Deadlines, settings, memberships and totals are rebuilt from them.
const (
	snapshotMagic   = "fleetstream fold\n"
	snapshotVersion = 1
)

// ErrNewerSnapshot means that a later release wrote a snapshot in a format that this one cannot read.
var ErrNewerSnapshot = errors.New("use a newer release")

type savedFold struct {
	Position Position
	Ticked   bool
	Policies []events.Policy
	Windows  []events.Maintenance
	Groups   []groups.State
	Clusters int
}

type savedCluster struct {
	Facts   facts
	Objects *objects.Saved
	// HasCapacity tells a cluster whose nodes have all gone from one that never had any.
	HasCapacity bool
	Nodes       []capacity.Node
	Services    []savedService
}

type savedService struct {
	Name   namespaced
	Slices []endpoints.SavedSlice
	// Written holds the log sequence of each slice's last entry.
	Written []uint64
}

// Snapshot returns the fold's state. Equal states give equal bytes.
func (f *Fold) Snapshot() ([]byte, error) {
	c := f.Capture()
	c.finish()
	return c.Bytes()
}

// save returns a view of the cluster that is valid until it changes.
func (c *cluster) save() *savedCluster {
	saved := &savedCluster{Facts: c.facts, HasCapacity: c.nodes != nil}
	if c.objects != nil {
		saved.Objects = c.objects.Save()
	}
	if c.nodes != nil {
		saved.Nodes = c.nodes.Nodes()
	}
	if c.services != nil {
		saved.Services = c.services.save()
	}
	return saved
}

func (s *services) save() (list []savedService) {
	for _, name := range sortedNames(s.unions) {
		saved := savedService{Name: name, Slices: s.unions[name].Save()}
		for _, slice := range saved.Slices {
			saved.Written = append(saved.Written, s.slices[namespaced{name.Namespace, slice.Name}].written)
		}
		list = append(list, saved)
	}
	return list
}

// Restore returns the fold that a snapshot describes, or an error if the data is damaged or from a
// later release. The options may differ from those in force when it was taken: they then apply
// from the snapshot's log time on, as a change of policy would.
func Restore(data []byte, opts Options) (*Fold, error) {
	f := New(opts)
	if err := f.load(data); err != nil {
		return nil, fmt.Errorf("restore snapshot: %w", err)
	}
	return f, nil
}

// unwrap checks a snapshot's frame. Nothing is decoded before that, because msgpack allocates
// whatever length damaged bytes declare.
func unwrap(data []byte) ([]byte, error) {
	body, ok := bytes.CutPrefix(data, []byte(snapshotMagic))
	if !ok || len(body) < 1+crc32.Size {
		return nil, errors.New("not a snapshot of a fold")
	}
	if body[0] != snapshotVersion {
		return nil, fmt.Errorf("its format version is %d and this release reads %d: %w", body[0], snapshotVersion, ErrNewerSnapshot)
	}
	end := len(data) - crc32.Size
	if crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errors.New("it is damaged: the checksum does not match")
	}
	return body[1 : len(body)-crc32.Size], nil
}

func (f *Fold) load(data []byte) error {
	body, err := unwrap(data)
	if err != nil {
		return err
	}
	in := msgpack.NewDecoder(bytes.NewReader(body))
	var head savedFold
	if err := in.Decode(&head); err != nil {
		return err
	}
	if err := f.loadHead(&head); err != nil {
		return err
	}
	for range head.Clusters {
		var saved savedCluster
		if err := in.Decode(&saved); err != nil {
			return err
		}
		if err := f.loadCluster(&saved); err != nil {
			return fmt.Errorf("cluster %q: %w", saved.Facts.Name, err)
		}
	}
	return nil
}

func (f *Fold) loadHead(head *savedFold) (err error) {
	f.at, f.ticked = head.Position, head.Ticked
	f.at.Time = f.at.Time.UTC()
	for i := range head.Policies {
		f.policies.Put(&head.Policies[i])
	}
	for _, w := range head.Windows {
		f.calendar.Put(w, f.at.Time)
	}
	for _, state := range head.Groups {
		g := f.addGroup(state.Name)
		g.State = state
		if g.matcher, err = labels.Parse(state.Selector); err != nil {
			return fmt.Errorf("group %q: %w", state.Name, err)
		}
		inUTC(g.Shown.Conditions)
		f.groupsDue.Set(&g.slot, g.Due())
	}
	return nil
}

func (f *Fold) loadCluster(saved *savedCluster) (err error) {
	c := f.add(&cluster{facts: saved.Facts})
	inUTC(c.Shown)
	c.watched, c.silent = c.isWatched(), c.Silence.Silent()
	for _, g := range c.groups {
		g.Move(groups.Member{}, c.member())
	}
	if saved.Objects != nil {
		if c.objects, err = objects.Load(saved.Objects); err != nil {
			return err
		}
		c.outdated = !c.objects.Follows(c.settings.Kinds)
	}
	if saved.HasCapacity {
		c.nodes = capacity.NewPool(c.spec().ResourceModels)
		for _, n := range saved.Nodes {
			c.nodes.Put(n)
		}
	}
	f.schedule(c)
	c.services, err = loadServices(saved.Services)
	return err
}

func loadServices(list []savedService) (*services, error) {
	if len(list) == 0 {
		return nil, nil
	}
	s := newServices()
	for _, saved := range list {
		if len(saved.Written) != len(saved.Slices) {
			return nil, fmt.Errorf("service %q: its slices do not match their sequences", saved.Name.Name)
		}
		s.unions[saved.Name] = endpoints.Load(saved.Slices)
		for i, slice := range saved.Slices {
			s.place(namespaced{saved.Name.Namespace, slice.Name}, placement{saved.Name.Name, len(slice.Endpoints), saved.Written[i]})
		}
	}
	return s, nil
}

// inUTC undoes msgpack's decoding into the local zone, for the only saved times that are emitted as they are.
func inUTC(list []events.Condition) {
	for i := range list {
		list[i].LastTransitionTime = list[i].LastTransitionTime.UTC()
	}
}
