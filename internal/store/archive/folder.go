package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// partialPrefix hides a file that is being written from query engines.
	partialPrefix = ".partial-"
	// abandoned is the age at which such a file must have been left by a crash.
	abandoned = time.Hour
)

// Folder is a Store at a path.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// List implements Reader.
func (f Folder) List(_ context.Context, folder string) (files []File, err error) {
	root := f.path(folder) + string(filepath.Separator) // which follows a link
	err = filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if d != nil && d.Name() == "lost+found" {
			return fs.SkipDir
		}
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(path)
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			return nil
		}
		if err != nil {
			return err
		}
		name, err := filepath.Rel(string(f), path)
		files = append(files, File{filepath.ToSlash(name), info.Size()})
		return err
	})
	return files, err
}

// Read implements Reader.
func (f Folder) Read(_ context.Context, name string, offset, length int64) ([]byte, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, length)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// Create implements Store. A link, unlike a rename, fails if the name is taken.
func (f Folder) Create(_ context.Context, name string, data []byte) error {
	dir := filepath.Dir(f.path(name))
	if err := makeDir(dir); err != nil {
		return err
	}
	f.sweep()
	file, err := os.CreateTemp(string(f), partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(0o640), file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Link(file.Name(), f.path(name)), syncDir(dir))
}

// sweep removes what crashes left. What it cannot, the next one may.
func (f Folder) sweep() {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), partialPrefix) && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(f.path(entry.Name()))
		}
	}
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(filepath.Dir(f.path(name))) // a day goes with its last segment
	return nil
}

// makeDir is os.MkdirAll, but what it makes outlasts a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
