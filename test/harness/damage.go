package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// ZeroPage zeroes 4 KiB of a file, at that share of its length.
func ZeroPage(t testing.TB, path string, share float64) {
	t.Helper()
	const page = 4 << 10
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	Must(t, err)
	info, err := file.Stat()
	Must(t, err)
	at := int64(float64(info.Size())*share) / page * page
	_, err = file.WriteAt(make([]byte, min(page, info.Size()-at)), at)
	Must(t, errors.Join(err, file.Close()))
}

// Blocks returns the files in which a server, whose store is dir, keeps a stream's messages.
func Blocks(t testing.TB, dir, stream string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", stream, "msgs", "*.blk"))
	if err != nil || len(found) == 0 {
		t.Fatalf("no blocks of %s in %s (%v)", stream, dir, err)
	}
	return found
}
