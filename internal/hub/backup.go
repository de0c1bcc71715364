package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/fleetstream/fleetstream/internal/control"
)

// stagingDir holds the copies that backups are fetching.
const stagingDir = "backup-staging"

// keyFiles are the files and folders of the data folder that hold its secrets.
var keyFiles = []string{"auth", "admin.creds", "api.token"}

// serveBackups answers the backup command from now until ctx ends.
func (h *Hub) serveBackups(ctx context.Context, s *shard) error {
	nc, staging := s.JS.Conn(), filepath.Join(h.cfg.Data, stagingDir)
	return errors.Join(
		control.StageFiles.Serve(ctx, nc, s.Name, func(ctx context.Context, _ control.None) (control.Staged, error) {
			return h.stage(ctx, staging)
		}),
		control.ReadFile.Serve(ctx, nc, s.Name, func(_ context.Context, part control.FilePart) ([]byte, error) {
			return readPart(staging, part)
		}),
		control.UnstageFiles.Serve(ctx, nc, s.Name, func(_ context.Context, stage string) (control.None, error) {
			root, err := os.OpenRoot(staging)
			if err != nil {
				return control.None{}, err
			}
			defer root.Close()
			return control.None{}, root.RemoveAll(stage)
		}),
	)
}

func (h *Hub) stage(ctx context.Context, staging string) (control.Staged, error) {
	staged := control.Staged{Stage: rand.Text()}
	dir := filepath.Join(staging, staged.Stage)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = errors.Join(h.copyKeys(dir), h.copyHistory(ctx, dir))
	}
	if err == nil {
		err = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() {
				staged.Paths = append(staged.Paths, name)
			}
			return err
		})
	}
	if err != nil {
		return control.Staged{}, errors.Join(err, os.RemoveAll(dir))
	}
	return staged, nil
}

func (h *Hub) copyKeys(dir string) error {
	for _, name := range keyFiles {
		from, to := filepath.Join(h.cfg.Data, name), filepath.Join(dir, name)
		info, err := os.Stat(from)
		var data []byte
		if err == nil && info.IsDir() {
			err = os.CopyFS(to, os.DirFS(from))
		} else if data, err = os.ReadFile(from); err == nil {
			err = os.WriteFile(to, data, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func readPart(staging string, part control.FilePart) ([]byte, error) {
	file, err := os.OpenInRoot(staging, path.Join(part.Stage, part.Path))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, part.Offset, 512<<10)) // in base64 that still fits a message
}
