package streams

import "github.com/nats-io/nats.go/jetstream"

// Bucket returns the stream behind a KV bucket that belongs to no shard.
func Bucket(js jetstream.JetStream, name string) Stream { return Stream{js: js, Name: "KV_" + name} }
