package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/store/folder"
)

// abandoned is how long a copy is kept for a backup that has stopped reading it.
const abandoned = time.Minute

// keyFiles are the files and folders of the data folder that hold its secrets.
var keyFiles = []string{"auth", "admin.creds", "api.token"}

// Stager is the hub's side of a backup: it sets aside a consistent copy of its files.
type Stager struct {
	Data string
	// CopyHistory writes a copy of the history into a folder, if that belongs in a backup.
	CopyHistory func(ctx context.Context, dir string) error

	stages sync.Map // id to *stage
}

// stage holds its files open and nameless, so that no copy outlives a backup or a hub that is killed.
type stage struct {
	files  map[string]*os.File
	expiry *time.Timer
}

// Serve answers the backup command from now until ctx ends.
func (s *Stager) Serve(ctx context.Context, nc *nats.Conn, shard string) error {
	return errors.Join(
		control.StageFiles.Serve(ctx, nc, shard, s.stage),
		control.ReadFile.Serve(ctx, nc, shard, s.read),
		control.UnstageFiles.Serve(ctx, nc, shard, func(_ context.Context, id string) (control.None, error) {
			s.drop(id)
			return control.None{}, nil
		}),
	)
}

func (s *Stager) stage(ctx context.Context, _ control.None) (control.Staged, error) {
	staged, st := control.Staged{Stage: rand.Text()}, &stage{files: map[string]*os.File{}}
	dir := filepath.Join(s.Data, folder.StagingDir, staged.Stage)
	defer os.RemoveAll(dir)
	open := func(root, name string) error {
		return fs.WalkDir(os.DirFS(root), name, func(path string, d fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || err == nil && d.IsDir() {
				return nil
			}
			if err == nil {
				staged.Paths = append(staged.Paths, path)
				st.files[path], err = os.Open(filepath.Join(root, path))
			}
			return err
		})
	}
	err := errors.Join(os.MkdirAll(dir, 0o700), s.CopyHistory(ctx, dir), open(dir, "."))
	for _, name := range keyFiles { // they are replaced, never changed, so an open one is a copy
		err = errors.Join(err, open(s.Data, name))
	}
	st.expiry = time.AfterFunc(abandoned, func() { s.drop(staged.Stage) })
	s.stages.Store(staged.Stage, st)
	if err != nil {
		s.drop(staged.Stage)
		return control.Staged{}, err
	}
	return staged, nil
}

func (s *Stager) read(_ context.Context, part control.FilePart) ([]byte, error) {
	found, ok := s.stages.Load(part.Stage)
	if !ok {
		return nil, errors.New("the hub no longer has this copy of its files; start the backup again")
	}
	st := found.(*stage)
	st.expiry.Reset(abandoned)
	return io.ReadAll(io.NewSectionReader(st.files[part.Path], part.Offset, 512<<10)) // in base64 that still fits a message
}

func (s *Stager) drop(id string) {
	if found, ok := s.stages.LoadAndDelete(id); ok {
		for _, file := range found.(*stage).files {
			_ = file.Close() // it was only read
		}
	}
}
