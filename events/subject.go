package events

import "strings"

// DefaultShard is the shard that is used unless another is named.
const DefaultShard = "main"

// ClusterToken returns a cluster's name as subjects and KV keys spell it, with "=" for ".".
func ClusterToken(name string) string { return strings.ReplaceAll(name, ".", "=") }

// ClusterName undoes ClusterToken.
func ClusterName(token string) string { return strings.ReplaceAll(token, "=", ".") }

// EntrySubject returns the subject of an entry. Only agents' entries name their cluster in it.
func EntrySubject(shard, cluster string, t EntryType) string {
	channel := t.Channel()
	if channel == ChannelOperator || channel == ChannelHub {
		return "fleet." + shard + "." + string(channel) + "." + string(t)
	}
	return "fleet." + shard + ".in." + ClusterToken(cluster) + "." + string(t)
}

// Address is what an entry's subject says.
type Address struct {
	Shard   string
	Channel Channel
	// Token is the sending cluster, as ClusterToken spells it. It is empty but on ChannelAgent.
	Token string
	Type  EntryType
}

// ParseAddress splits an entry's subject, without allocating. It checks nothing: see Validate.
func ParseAddress(subject string) Address {
	_, rest, _ := strings.Cut(subject, ".")
	shard, rest, _ := strings.Cut(rest, ".")
	channel, rest, _ := strings.Cut(rest, ".")
	a := Address{Shard: shard, Channel: Channel(channel)}
	if a.Channel == ChannelAgent {
		a.Token, rest, _ = strings.Cut(rest, ".")
	}
	a.Type = EntryType(rest)
	return a
}

// Validate refuses an unknown type, a type on the wrong channel and an invalid cluster name.
func (a Address) Validate() error {
	var c checker
	switch channel := a.Type.Channel(); {
	case channel == "":
		c.failf("type", "%s is not an entry type", quote(string(a.Type)))
	case channel != a.Channel:
		c.failf("type", "%s entries belong under %s, not %s", a.Type, channel, quote(string(a.Channel)))
	case channel == ChannelAgent:
		c.clusterName(ClusterName(a.Token))
	}
	return c.result()
}

// EventSubject returns the subject of a status event.
func EventSubject(shard string, e Event) string {
	prefix, h := "fleet."+shard+".status.", e.Head()
	switch e := e.(type) {
	case *GroupEvent:
		return prefix + "group." + e.Group
	case *EndpointsEvent:
		return prefix + "cluster." + ClusterToken(h.Cluster) + ".endpoints." + e.Namespace + "." + e.Service
	}
	if h.Cluster == "" {
		return prefix + "shard." + string(h.Type)
	}
	return prefix + "cluster." + ClusterToken(h.Cluster) + "." + string(h.Type)
}
