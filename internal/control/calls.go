package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// The calls that a shard's writer answers. Each but Rebuild first waits a moment for the fold to
// reach the end of the log, so that a command sees what the one before it published.
const (
	GetStatus       Call[None, Status]            = "status"
	GetRegistration Call[string, events.Register] = "registration"
	// GetNoisiest names the sites that cost most.
	GetNoisiest Call[None, []Load] = "noisiest"
	// GetRegistrations answers for the first of some clusters, one at least.
	GetRegistrations Call[[]string, Registrations] = "registrations"
	// Relabel changes some labels of a cluster that exists. The commands of the first release use it.
	Relabel Call[RelabelRequest, None] = "relabel"
	// Rebuild drops the named projection, or each that stores data, and replies with their names.
	Rebuild Call[RebuildRequest, []string] = "rebuild"
)

// Registrations is the reply of GetRegistrations.
type Registrations struct {
	// Answered counts the clusters that were looked up, and Found has those that exist.
	Answered int               `json:"answered"`
	Found    []events.Register `json:"found"`
}

// LookUp answers for as many clusters as fit in a message.
func LookUp(clusters []string, find func(string) (events.Register, bool)) (reply Registrations) {
	for size := 0; reply.Answered < len(clusters) && size < pageBytes; reply.Answered++ {
		if r, known := find(clusters[reply.Answered]); known {
			data, _ := json.Marshal(r) // it was decoded from an entry
			size, reply.Found = size+len(data), append(reply.Found, r)
		}
	}
	return reply
}

// The lists that a shard's writer gives.
var (
	GetPolicies = List[events.Policy]{"policies", func(p events.Policy) string { return p.Name }}
	GetGroups   = List[events.Group]{"groups", func(g events.Group) string { return g.Name }}
	GetWindows  = List[events.Maintenance]{"maintenance", func(w events.Maintenance) string { return w.Name }}
)

// Load is how much a site has added to the log and the status stream in the last 5 to 10 minutes.
type Load struct {
	Cluster string `json:"cluster"`
	Bytes   uint64 `json:"bytes"`
}

// RelabelRequest is the request of Relabel.
type RelabelRequest struct {
	Cluster string            `json:"cluster"`
	Set     map[string]string `json:"set,omitempty"`
	Unset   []string          `json:"unset,omitempty"`
}

// RebuildRequest is the request of Rebuild.
type RebuildRequest struct {
	Projection string `json:"projection,omitempty"`
	// Force drops a projection that holds more than the status stream and the archive can give it again.
	Force bool `json:"force,omitempty"`
}

// StaleAfter is how far log time or a projection may be behind before its data is stale.
const StaleAfter = 15 * time.Second

// Status is how one hub is doing with one shard.
type Status struct {
	Shard     string `json:"shard"`
	StatusSeq uint64 `json:"statusSeq"`
	// Fold is how far status is behind the present.
	Fold        Lag   `json:"fold"`
	Projections []Lag `json:"projections"`
	// ClockSkew is how far the broker's clock is ahead of the hub's.
	ClockSkew events.Duration `json:"clockSkew"`
	// DiskFree is the bytes free under the data folder, or 0 if that is unknown.
	DiskFree uint64 `json:"diskFree"`
	// DiskError says why the embedded server's streams take no writes.
	DiskError string  `json:"diskError,omitempty"`
	History   History `json:"history,omitzero"`
	// ReplayFrom is the oldest time from which a replay reaches the present, or zero if that is unknown.
	ReplayFrom time.Time `json:"replayFrom,omitzero"`
	// Archive is nil on a hub that keeps none, and Backfill unless it has built history from it since it started.
	Archive  *Archive  `json:"archive,omitempty"`
	Backfill *Backfill `json:"backfill,omitempty"`
	// Roster is nil on a hub that checks no credentials.
	Roster       *Roster       `json:"roster,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"`
}

// History is the size of the SQL history.
type History struct {
	Bytes int64 `json:"bytes"`
	Limit int64 `json:"limit"`
	// Damaged names the files that were set aside in the data folder.
	Damaged []string `json:"damaged,omitempty"`
}

// Roster counts the sites and readers whose record the roster has lost, and names the first few.
type Roster struct {
	// Held counts the members in the hub's own copy.
	Held     int      `json:"held"`
	Lost     int      `json:"lost"`
	Examples []string `json:"examples,omitempty"`
}

// Lag tells how far the fold or a projection is behind.
type Lag struct {
	Name string `json:"name"`
	// Seq is the last entry or event taken in.
	Seq uint64 `json:"seq"`
	// Starting says that it has not yet caught up once, so that Behind means nothing.
	Starting bool            `json:"starting,omitempty"`
	Behind   events.Duration `json:"behind"`
	Error    string          `json:"error,omitempty"`
}

// Stale returns an error that says why the data is stale, or nil if it is fresh.
func (l Lag) Stale() error {
	var why string
	switch behind := time.Duration(l.Behind); {
	case l.Starting:
		why = l.Name + " has not caught up yet"
	case behind > StaleAfter:
		why = fmt.Sprintf("%s is %s behind", l.Name, behind.Round(time.Second))
	default:
		return nil
	}
	if l.Error != "" {
		why += ": " + l.Error
	}
	return errors.New(why)
}
