package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/auth"
	"github.com/fleetstream/fleetstream/internal/input"
	"github.com/fleetstream/fleetstream/processors"
)

// files is the input of a command that takes -f.
type files struct {
	paths   []string
	cluster string
	// sender is whose credentials the entries will be sent with, if any.
	sender auth.Identity
	// bad counts the entries that were reported.
	bad int
}

func (f *files) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "file", "f", nil, "`FILE` of entries or Kubernetes objects, as JSON or YAML; - is standard input (repeatable)")
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "`NAME` of the cluster, for Kubernetes objects and entries that name none")
}

// read yields the items of all files, good and bad. It reports the bad ones, and what was skipped.
func (f *files) read(ctx context.Context, a *app) iter.Seq2[input.Item, error] {
	return func(yield func(input.Item, error) bool) {
		if err := events.ValidateClusterName(f.cluster); f.cluster != "" && err != nil {
			yield(input.Item{}, misusef("--%w", err))
			return
		}
		reader := input.NewReader(input.Options{Shard: a.shards[0], Cluster: f.cluster, Now: time.Now().UTC()})
		defer func() { a.noteSkipped(reader.Skipped()) }()
		for _, path := range f.paths {
			if !f.readOne(ctx, a, reader, path, yield) {
				return
			}
		}
	}
}

func (f *files) readOne(ctx context.Context, a *app, reader *input.Reader, path string, yield func(input.Item, error) bool) bool {
	src, name, err := a.open(path)
	if err != nil {
		yield(input.Item{}, err)
		return false
	}
	defer src.Close()
	for item, err := range reader.Read(name, src) {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil && item.Err == nil && item.Entry.Payload.EntryType().Channel() != events.ChannelHub {
			item.Err = f.sender.MayPublish(a.shards[0], item.Entry)
		}
		if item.Err != nil {
			f.bad++
			a.notef("%s:%d: %v", name, item.Line, item.Err)
		}
		if !yield(item, err) || err != nil {
			return false
		}
	}
	return true
}

// result is the error of a command that has gone through its files.
func (f *files) result() error {
	if f.bad > 0 {
		return fmt.Errorf("%s refused", counted(f.bad, "entry was", "entries were"))
	}
	return nil
}

func (a *app) open(path string) (src io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(a.stdin), "stdin", nil
	}
	src, err = os.Open(path)
	return src, path, err
}

func (a *app) noteSkipped(kinds map[string]int) {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		parts = append(parts, fmt.Sprintf("%d %s", kinds[kind], kind))
	}
	if len(parts) > 0 {
		a.notef("skipped, as they have no status to report: %s", strings.Join(parts, ", "))
	}
}

// foldItem applies an item of a file as the hub would have applied it from the log.
func foldItem(fold *processors.Fold, item input.Item) []events.Event {
	if item.Refused {
		return fold.Refuse(item.Record, item.Err.Error())
	}
	return fold.Apply(item.Record)
}
