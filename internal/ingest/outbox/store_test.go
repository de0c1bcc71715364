package outbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/fleetstream/fleetstream/events"
)

func TestAFolderServesOneProcess(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	first, err := Open(cfg)
	must(t, err)
	defer first.Close()
	if _, err := Open(cfg); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), cfg.Dir) {
		t.Errorf("got %v", err)
	}
}

func TestEntriesAreNotSentAsAnotherClusters(t *testing.T) {
	dir := t.TempDir()
	for _, cluster := range []string{"empty", "a"} {
		box, err := Open(Config{Dir: dir, Cluster: cluster})
		must(t, err)
		if cluster == "a" {
			_, err = box.Add(&events.Probe{Status: events.False})
		}
		must(t, errors.Join(err, box.Close()))
	}
	if _, err := Open(Config{Dir: dir, Cluster: "b"}); err == nil || !strings.Contains(err.Error(), `cluster "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		must(t, s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) }))
		s.crash()
		if _, err := Open(s.cfg); err == nil || !strings.Contains(err.Error(), `format "2"`) {
			t.Errorf("got %v", err)
		}
	})
}

// The fixture was left by a crash with one entry in flight. It is never written again: a new
// format adds a fixture of its own.
func TestFormatOneStillOpens(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.crash()
		s.cfg.Dir = t.TempDir()
		must(t, os.CopyFS(s.cfg.Dir, os.DirFS(filepath.Join("testdata", "format-1"))))
		time.Sleep(time.Hour)
		s.open()
		s.run()
		if origin := *s.hub.log[0].Sender(); origin != (events.Origin{Source: "CODUHQIZ", SourceSeq: 1}) {
			t.Errorf("the entry in flight was resent as %v", origin)
		}
		checkSequences(t, s.hub.log)
		s.want("a=1", "False age=59m0s span=1m0s", "begin", "a=2", "end", "endpoints web-1", "node n1", "check Printer")
		if kinds, err := s.Kinds(); err != nil || !slices.Equal(kinds, []string{"App"}) {
			t.Errorf("kinds: %v, %v", kinds, err)
		}
	})
}

func TestClonesOfAFolderDoNotPassForEachOther(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		s.hub.losesAcks = true
		s.run()
		s.add(app("a", 1))
		s.crash()
		image := s.cfg.Dir
		s.hub.losesAcks, s.hub.log = false, nil
		for i := range 2 {
			s.cfg.Dir = t.TempDir()
			must(t, os.CopyFS(s.cfg.Dir, os.DirFS(image)))
			s.open()
			s.add(app("a", 2+i))
			s.want("a=1", fmt.Sprint("a=", 2+i))
			s.crash()
		}
		var applied []string
		for _, e := range s.hub.events {
			if object, ok := e.(*events.ObjectEvent); ok {
				applied = append(applied, object.Revision)
			}
		}
		if !slices.Equal(applied, []string{"1", "2", "3"}) {
			t.Errorf("the hub applied revisions %q", applied)
		}
	})
}

func TestADamagedFileIsSetAsideAndTheOutboxCarriesOn(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	box, err := Open(cfg)
	must(t, err)
	for i := range 12 {
		_, err = box.Add(bulky(fmt.Sprint("app-", i), 1, 700*i), &events.Probe{Status: events.False, Message: fmt.Sprint(i)})
		must(t, err)
	}
	must(t, box.Close())
	whole, err := os.ReadFile(filepath.Join(cfg.Dir, "outbox.db"))
	must(t, err)
	const page = 4096
	damaged := map[string][]byte{"zeroed": make([]byte, len(whole))}
	for at := 0; at < len(whole); at += page {
		damaged[fmt.Sprint("cut at ", at)], damaged[fmt.Sprint("cut after ", at)] = whole[:at], whole[:at+100]
		damaged[fmt.Sprint("a page zeroed at ", at)] = slices.Concat(whole[:at], make([]byte, page), whole[at+page:])
		damaged[fmt.Sprint("zeroed from ", at)] = slices.Concat(whole[:at], make([]byte, len(whole)-at))
	}
	for name, data := range damaged {
		cfg.Dir = t.TempDir()
		path := filepath.Join(cfg.Dir, "outbox.db")
		must(t, os.WriteFile(path, data, 0o600))
		if box, err = Open(cfg); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if kept, _ := os.ReadFile(path + ".damaged"); box.Len() == 0 && !slices.Equal(kept, data) {
			t.Errorf("%s: the entries are gone, and the file was not kept", name)
		}
		box.db.NoSync = true
		_, err = box.Add(app("new", 1))
		must(t, err)
		h := newHub()
		for s := (&sender{Outbox: box, link: h.link(), budget: maxBudget}); box.Len() > 0; {
			must(t, s.attempt(t.Context()))
		}
		if must(t, box.Close()); h.objects["new"] != "1" {
			t.Errorf("%s: a new entry did not arrive", name)
		}
	}
}

func TestVerdictsAndTheAgentsVersionOutliveARestart(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		object := app("a", 1)
		object.AttemptedRevision, object.Verdict = "2", &events.Verdict{Status: events.False, Reason: "Stuck", Message: "0 of 2", Uncounted: true, Cordoned: true}
		s.add(&events.Probe{Status: events.True, Agent: "v2.0.0"}, object)
		s.crash()
		s.open()
		s.run()
		got := s.hub.log[1].(*events.Object)
		if object.Origin = got.Origin; !reflect.DeepEqual(got, object) || s.hub.log[0].(*events.Probe).Agent != "v2.0.0" {
			t.Errorf("got %+v and %+v", s.hub.log[0], got)
		}
	})
}

const childDir = "OUTBOX_TEST_CHILD_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		fmt.Println("failed:", child(dir, os.Args[1]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// child adds and delivers until it is killed, and prints each step once it is done.
func child(dir, life string) error {
	box, err := Open(Config{Dir: dir})
	if err != nil {
		return err
	}
	link := newHub().link()
	link.Publish = func(_ context.Context, entries ...events.Entry) error {
		for _, e := range entries {
			object := e.Payload.(*events.Object)
			fmt.Println("sent", object.Name, object.Source, object.SourceSeq)
		}
		return nil
	}
	go func() { fmt.Println("failed:", box.Run(context.Background(), link)) }()
	for i := 0; err == nil; i++ {
		name := fmt.Sprint(life, "-", i)
		if _, err = box.Add(app(name, 0)); err == nil {
			fmt.Println("added", name)
		}
	}
	return err
}

func TestSIGKILLLosesNothing(t *testing.T) {
	dir, h := t.TempDir(), newHub()
	var added []string
	for life := range 8 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], fmt.Sprint("life", life))
		cmd.Env = append(os.Environ(), childDir+"="+dir)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for lines, n := bufio.NewScanner(out), 0; lines.Scan(); n++ {
			if n == 5+3*life {
				must(t, cmd.Process.Kill())
			}
			switch words := strings.Fields(lines.Text()); words[0] {
			case "added":
				added = append(added, words[1])
			case "sent":
				object := app(words[1], 0)
				object.Source = words[2]
				object.SourceSeq, _ = strconv.ParseUint(words[3], 10, 64)
				h.store(object)
			default:
				t.Fatal(lines.Text())
			}
		}
		_ = cmd.Wait() // it was killed
	}
	box, err := Open(Config{Dir: dir})
	must(t, err)
	defer box.Close()
	for s := (&sender{Outbox: box, link: h.link(), budget: maxBudget}); box.Len() > 0; {
		must(t, s.attempt(t.Context()))
	}
	checkSequences(t, h.log)
	if lost := slices.DeleteFunc(slices.Clone(added), func(name string) bool { return h.objects[name] != "" }); len(lost) > 0 || len(added) < 8 {
		t.Errorf("of %d entries, these never arrived: %v", len(added), lost)
	}
}
