package auth

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a small file that may have passed through an editor or a shell on its way to a site.
func readText(path string) ([]byte, error) {
	const limit = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(transform.NewReader(io.LimitReader(file, limit), unicode.BOMOverride(transform.Nop)))
}

// Draft is a file of mode 0600 that takes its name only once it is whole.
type Draft struct {
	file *os.File
	path string
}

// NewDraft fails if a file cannot be written at path. Discard must follow.
func NewDraft(path string) (Draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".draft-*")
	if err != nil {
		return Draft{}, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	return Draft{file, path}, nil
}

// Commit writes the file, in place of any that has its name.
func (d Draft) Commit(text []byte) error {
	_, err := d.file.Write(text)
	if err = errors.Join(err, d.file.Sync(), d.file.Close()); err == nil {
		err = os.Rename(d.file.Name(), d.path)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", d.path, err)
	}
	return nil
}

// Discard removes the draft, unless it was committed.
func (d Draft) Discard() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name())
}

// WriteSecret writes a whole Draft.
func WriteSecret(path string, text []byte) error {
	draft, err := NewDraft(path)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Commit(text)
}
