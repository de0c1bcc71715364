package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/input"
)

var appliedExtensions = []string{".yaml", ".yml", ".json", ".jsonl", ".ndjson", ".csv"}

// declared is an entry of a file: a policy, a group, a window, a registration, or for a CSV row a label patch.
type declared struct {
	entry events.Payload
	// place is FILE:LINE.
	place   string
	problem error
}

// read returns what the files declare, or else reports every fault in them.
func (run *applying) read() (all []declared, _ error) {
	paths, err := expand(run.paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		all = append(all, run.readFile(path)...)
	}
	bad, places := 0, map[declaredKey]string{}
	for _, d := range all {
		key, declarable := keyOf(d.entry)
		switch {
		case d.problem != nil:
		case !declarable:
			d.problem = fmt.Errorf("apply takes policy, group, maintenance and register entries; send this %s with 'publish'", d.entry.EntryType())
		case places[key] != "":
			d.problem = fmt.Errorf("%s is also at %s", key, places[key])
		default:
			places[key] = d.place
			continue
		}
		bad++
		run.notef("%s: %v", d.place, d.problem)
	}
	if bad > 0 {
		return nil, fmt.Errorf("the files have %s, so nothing was applied", counted(bad, "fault", "faults"))
	}
	return all, nil
}

// expand puts its files in the place of each folder. It follows links, or --prune would delete what lies behind one.
func expand(paths []string) (files []string, _ error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		inside, err := appliedIn(path)
		if err == nil {
			inside, err = expand(inside)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, inside...)
	}
	return files, nil
}

// appliedIn lists a folder's folders, and the files that apply reads.
func appliedIn(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, e.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() || slices.Contains(appliedExtensions, strings.ToLower(filepath.Ext(path))) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (run *applying) readFile(path string) []declared {
	src, name, err := run.open(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return []declared{{place: name, problem: failed.Err}}
	}
	defer src.Close()
	if strings.EqualFold(filepath.Ext(path), ".csv") {
		return run.readRows(name, src)
	}
	return run.readEntries(name, src)
}

func (run *applying) readRows(name string, src io.Reader) (list []declared) {
	sites, err := readSites(src, nil, run.annotate)
	if err != nil {
		return []declared{{place: name, problem: err}}
	}
	for _, s := range sites {
		patch := &events.Label{Cluster: s.Name, Set: s.Labels, Replace: s.Labels != nil, Annotations: s.Annotations}
		list = append(list, declared{patch, fmt.Sprintf("%s:%d", name, s.line), s.problem})
	}
	return list
}

func (run *applying) readEntries(name string, src io.Reader) (list []declared) {
	reader := input.NewReader(input.Options{Shard: run.shards[0], Cluster: "any", Now: time.Now()})
	for item, err := range reader.Read(name, src) {
		if err != nil {
			return append(list, declared{place: name, problem: err})
		}
		d := declared{item.Entry.Payload, fmt.Sprintf("%s:%d", name, item.Line), item.Err}
		switch _, isRegister := d.entry.(*events.Register); {
		case d.problem == nil && d.entry.EntryType() == events.EntryLabel:
			d.problem = errors.New("a label entry declares no whole cluster; use a register entry, or 'publish'")
		case item.Doubt != "" && isRegister: // a misspelt "labels" would remove them all
			d.problem = errors.New(strings.TrimPrefix(item.Doubt, "ignoring "))
		case item.Doubt != "":
			run.notef("%s: warning: %s", d.place, item.Doubt)
		}
		list = append(list, d)
	}
	run.noteSkipped(reader.Skipped())
	return list
}
