package archive

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"
)

// chain has two runs: 1-99 and 100-199, a break, and then 150-249 and 250 on. Each file has 10 bytes.
func chain() *Catalog {
	c := &Catalog{shard: "main"}
	for i, s := range []Slot{{Run: 1, First: 1}, {Run: 1, First: 100}, {Run: 1, First: 200}, {Run: 2, First: 150}, {Run: 2, First: 250}} {
		s.N = uint64(i + 1)
		c.Segments = append(c.Segments, Listed{File{string(rune('1' + i)), 10}, s})
	}
	for i, s := range []Snapshot{{Run: 1}, {Run: 1, LogSeq: 99}, {Run: 2, LogSeq: 160}, {Run: 2, LogSeq: 249}} {
		s.File, s.Time = File{string(rune('a' + i)), 10}, time.Unix(int64(10*(i+1)), 0)
		c.Snapshots = append(c.Snapshots, s)
	}
	return c
}

func TestTheArchiveIsCutOnlyAtASnapshot(t *testing.T) {
	for _, test := range []struct {
		name           string
		expired, limit int64
		// first, if set, is the time of the first snapshot.
		first int64
		want  string
	}{
		{"within both bounds", 19, 90, 0, ""},
		{"keeps all that is within its age", 29, 90, 0, "a1"},
		{"one byte too large", 0, 89, 0, "a1"},
		{"across a break", 0, 69, 0, "a1b23"},
		{"never the newest snapshot", 1000, 1, 0, "a1b23c4"},
		{"a clock that was set back deletes nothing", 25, 90, 26, ""},
	} {
		c, got := chain(), ""
		if test.first > 0 {
			c.Snapshots[0].Time = time.Unix(test.first, 0)
		}
		for _, file := range c.excess(time.Unix(test.expired, 0), test.limit) {
			got += file.Name
		}
		if got != test.want {
			t.Errorf("%s: deletes %q, want %q", test.name, got, test.want)
		}
	}
}

func TestASequenceThatWasUsedAgainMeansTheLaterEntry(t *testing.T) {
	for _, test := range []struct {
		run        int
		seq, until uint64
		want       string
	}{{2, 120, 150, "2"}, {2, 170, 250, "4"}, {1, 170, 200, "2"}} {
		if at, until, _ := chain().Find(test.run, test.seq); at.Name != test.want || until != test.until {
			t.Errorf("%+v: got segment %s until %d", test, at.Name, until)
		}
	}
}

func TestReachEndsAtAFault(t *testing.T) {
	for damaged, want := range map[string]string{"": "c", "2": "c", "c": "d", "4": "d", "5": ""} {
		if got, _ := chain().Reach(2, map[string]error{damaged: ErrDamaged}); got.Name != want {
			t.Errorf("with %q damaged it reaches %q, want %q", damaged, got.Name, want)
		}
	}
	c := chain()
	c.Segments = slices.Delete(c.Segments, 3, 4)
	if got, _ := c.Reach(2, nil); got.Name != "d" || len(c.Missing()) != 1 {
		t.Errorf("with a segment missing it reaches %q, and names %v", got.Name, c.Missing())
	}
}

func TestAFolderNeverReplacesAFile(t *testing.T) {
	f, name := Folder(t.TempDir()), Slot{1, 1, 1, "2026-03-01"}.name("main")
	first, second := f.Create(t.Context(), name, []byte("first")), f.Create(t.Context(), name, []byte("other"))
	data, _ := f.Read(t.Context(), name, 0, 100)
	files, _ := f.List(t.Context(), "")
	if first != nil || !errors.Is(second, fs.ErrExist) || string(data) != "first" || len(files) != 1 {
		t.Errorf("got %v, then %v; it holds %q among %v", first, second, data, files)
	}
}

func TestBadLocationsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"} {
		t.Setenv(name, "")
	}
	for location, want := range map[string]string{
		"s3://key:hunter2@logs/a": "takes no credentials", "s3://logs?secret=hunter2": "takes no credentials", "s3://key:hunter2/x@logs": "must be a folder",
		"gs://logs": "must be a folder", "s3://": "must be a folder", "s3://logs": "needs AWS_ACCESS_KEY_ID",
	} {
		if _, err := Open(location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", location, err)
		}
	}
}
