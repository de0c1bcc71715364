// Package vectors hands the recorded upstream cases to the tests of the five processors.
package vectors

import (
	"bytes"
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"testing"
)

//go:embed *.jsonl
var recorded embed.FS

// Run runs check as a subtest on each case of a file, which it reads from the folder named by
// FLEETSTREAM_VECTORS if that is set.
func Run[Case any](t *testing.T, file string, check func(*testing.T, Case)) {
	t.Helper()
	var folder fs.FS = recorded
	if dir := os.Getenv("FLEETSTREAM_VECTORS"); dir != "" {
		folder = os.DirFS(dir)
	}
	data, err := fs.ReadFile(folder, file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var named struct{ Name string }
		var c Case
		for _, into := range []any{&named, &c} {
			if err := json.Unmarshal(line, into); err != nil {
				t.Fatalf("read %s: %v", file, err)
			}
		}
		t.Run(named.Name, func(t *testing.T) { check(t, c) })
	}
}
