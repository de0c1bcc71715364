// Package schemas holds the wire contract for programs in other languages: a JSON Schema for the
// payload of each entry (entries/) and for each status event (events/), and an AsyncAPI document
// for their subjects (asyncapi.yaml).
//
// The files are generated from package events by this package's tests, which fail when they drift.
package schemas

//go:generate go test -run ^TestFilesAreCurrent$ -update
