package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const folderFormat = 1

// The data folder's own files, and the folder of the embedded server.
const (
	lockFile   = "lock"
	formatFile = "format.json"
	brokerDir  = "nats"
)

// claimFolder creates the data folder if need be, and keeps every other hub out of it.
func claimFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot write the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot write the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another fleetstream; stop it, or give another --data", dir)
	}
	if err := checkFormat(filepath.Join(dir, formatFile)); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	_ = os.RemoveAll(filepath.Join(dir, stagingDir)) // left by a backup that was cut short
	return lock, nil
}

func checkFormat(path string) error {
	var stamp struct {
		Format int `json:"format"`
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return os.WriteFile(path, fmt.Appendf(nil, "{\"format\":%d}\n", folderFormat), 0o600)
	}
	if err == nil {
		err = json.Unmarshal(data, &stamp)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if stamp.Format > folderFormat {
		return fmt.Errorf("the data folder has format %d, and this release reads %d; upgrade fleetstream", stamp.Format, folderFormat)
	}
	return nil
}
