package causes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/internal/query"
)

// Cause is one fault, on however many clusters.
type Cause struct {
	Cause string `json:"cause"`
	Kind  string `json:"kind"`
	// Reason is the one that most of its clusters give.
	Reason   string `json:"reason"`
	Clusters int    `json:"clusters"`
	// Ended counts those of the clusters that no longer show it.
	Ended int `json:"ended,omitempty"`
	// Since is when it began on the first of them.
	Since time.Time `json:"since"`
	// Common is empty if chance would explain what the clusters share. Counts is then zero.
	Common []Attribute `json:"common"`
	Counts Counts      `json:"counts,omitzero"`
	// Members are by cluster. An answer about many causes leaves them out.
	Members []Member `json:"members,omitempty"`
}

// Member is a cause on one cluster.
type Member struct {
	Shard   string    `json:"shard,omitempty"`
	Cluster string    `json:"cluster"`
	Cause   string    `json:"-"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	// Revision is the one that failed, if the cause is an object.
	Revision string `json:"revision,omitempty"`
	Ended    bool   `json:"ended,omitempty"`

	kind string
	site *site
	item itemKey
}

// Attribute is something that clusters can share. Its key is label.<name>, version or revision.
type Attribute struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// The keys of attributes.
const (
	LabelPrefix = "label."
	KeyVersion  = "version"
	KeyRevision = "revision"
)

// Counts divide the fleet into the clusters that have all the common attributes, and the others.
type Counts struct {
	With           int `json:"with"`
	AffectedWith   int `json:"affectedWith"`
	Others         int `json:"others"`
	AffectedOthers int `json:"affectedOthers"`
}

// InCommon words Common and Counts, or returns "".
func (c Cause) InCommon() string {
	if len(c.Common) == 0 {
		return ""
	}
	var parts []string
	for _, a := range c.Common {
		name := strings.TrimPrefix(a.Key, LabelPrefix)
		if name == KeyVersion || name == KeyRevision {
			name = a.Key // a label of that name must not pass for the real thing
		}
		parts = append(parts, name+"="+a.Value)
	}
	return fmt.Sprintf("%s (%s of %s that have it, %s of %s others)", strings.Join(parts, " and "),
		thousands(c.Counts.AffectedWith), thousands(c.Counts.With), thousands(c.Counts.AffectedOthers), thousands(c.Counts.Others))
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// Causes returns every cause with its members, the largest first. It leaves out clusters in maintenance.
func (s *Survey) Causes() []Cause {
	sites, byCause := s.picked(), map[string][]Member{}
	for _, at := range sites {
		for _, m := range s.members(at) {
			byCause[m.Cause] = append(byCause[m.Cause], m)
		}
	}
	list, fleet := make([]Cause, 0, len(byCause)), newComparison(sites, byCause)
	for _, name := range slices.Sorted(maps.Keys(byCause)) {
		c := summarize(byCause[name])
		c.Common, c.Counts = fleet.common(c.Members)
		list = append(list, c)
	}
	slices.SortStableFunc(list, func(a, b Cause) int { return b.Clusters - a.Clusters })
	return list
}

func summarize(members []Member) Cause {
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Shard, b.Shard)) })
	first := members[0]
	c := Cause{Cause: first.Cause, Kind: first.kind, Clusters: len(members), Since: first.Since, Members: members}
	reasons := map[string]int{}
	for _, m := range members {
		if reasons[m.Reason]++; reasons[m.Reason] > reasons[c.Reason] {
			c.Reason = m.Reason
		}
		if c.Since = query.Earlier(c.Since, m.Since); m.Ended {
			c.Ended++
		}
	}
	return c
}

// Narrow returns the cause of a name, in any letter case if none has it exactly. With no name it
// returns them all, without their members.
func Narrow(all []Cause, name string) []Cause {
	list := slices.Clone(all)
	if name == "" {
		for i := range list {
			list[i].Members = nil
		}
		return list
	}
	exact := slices.ContainsFunc(all, func(c Cause) bool { return c.Cause == name })
	return slices.DeleteFunc(list, func(c Cause) bool { return c.Cause != name && (exact || !strings.EqualFold(c.Cause, name)) })
}
