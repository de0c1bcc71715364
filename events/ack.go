package events

import "time"

// Ack mutes the alert for the faults that a cluster has now. It replaces the cluster's last one.
type Ack struct {
	Cluster string `json:"cluster"`
	// For is how long it lasts. It is required unless the entry ends one.
	For     Duration `json:"for,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	Deleted bool     `json:"deleted,omitempty"`
	Author
}

// EntryType implements Payload.
func (*Ack) EntryType() EntryType { return EntryAck }

func (p *Ack) validate(c *checker) {
	c.clusterName(p.Cluster)
	c.duration("for", &p.For)
	if !p.Deleted && time.Duration(p.For) < time.Second {
		c.failf("for", "is required, and must be 1s or more")
	}
	c.line("reason", p.Reason, maxText)
}

// Acknowledgement is an Ack in force. It changes no condition.
type Acknowledgement struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	// Causes are those that the cluster had when it was given, sorted.
	Causes []string `json:"causes"`
	// NewCause is one that the cluster has now, and had not then. The alert is muted while there is none.
	NewCause string `json:"newCause,omitempty"`
}

// The causes that name no check, object or service.
const (
	CauseSilent      = "Silent"
	CauseNeverProbed = "NeverProbed"
	CauseNotReady    = "NotReady"
	CauseFlapping    = "Flapping"
)
