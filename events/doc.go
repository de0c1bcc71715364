// Package events defines what travels through fleetstream: the entries that agents and operators
// append to the log, the status events that the fold derives from them, the subjects of both,
// and the one codec that reads and writes them as msgpack or JSON.
//
// Both encodings use the same field names. Unknown fields are ignored, so a reader keeps working
// when a later release adds one.
package events
