package streams

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// SessionBucket names the KV bucket of sign-ins. No backup holds it, for a restore would undo sign-outs.
const SessionBucket = "FLEET_SESSIONS"

// Bucket returns the stream behind a KV bucket that belongs to no shard.
func Bucket(js jetstream.JetStream, name string) Stream { return Stream{js: js, Name: "KV_" + name} }

// Route readdresses writes to KV buckets for a JetStream domain. A leaf node passes no "$KV." subject
// between domains, so they go by way of the domain's API.
func Route(js jetstream.JetStream, writes ...*nats.Msg) []*nats.Msg {
	if domain := js.Options().Domain; domain != "" {
		for _, m := range writes {
			m.Subject = "$JS." + domain + ".API." + m.Subject
		}
	}
	return writes
}
