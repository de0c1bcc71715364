// Package archive keeps a shard's log beyond what JetStream holds: Parquet segments of entries, and
// snapshots from which to fold them, in a folder or an S3 bucket.
//
// The segments are a chain. Each names the file that follows it, and a file is only ever created if
// it is absent, so two writers can neither fork the chain nor double an entry. A run is a part of
// the chain whose entries follow one another; an empty segment that gives the reason ends it.
package archive

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/fleetstream/fleetstream/internal/store/checkpoints"
)

// Off is the location that stands for no archive.
const Off = "off"

// The ways in which a file can fail a reader.
var (
	ErrMissing = errors.New("missing")
	ErrDamaged = checkpoints.ErrDamaged
)

// File is a stored file. Its name has slashes, and begins at the archive's root.
type File struct {
	Name string
	Size int64
}

// Reader is an archive's files.
type Reader interface {
	// List returns the files under a folder, in no order. The root is "".
	List(ctx context.Context, folder string) ([]File, error)
	// Read returns up to length bytes from an offset, or fs.ErrNotExist.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, error)
}

// Store is a Reader that a hub can write.
type Store interface {
	Reader
	// Create stores a file durably, whole or not at all. It returns fs.ErrExist if the name is taken.
	Create(ctx context.Context, name string, data []byte) error
	// Delete succeeds also if the file is gone.
	Delete(ctx context.Context, name string) error
}

// Open returns the store at a folder's path, a file:// URL or s3://BUCKET/PREFIX, or nil for Off.
// It touches nothing.
func Open(location string) (Store, error) {
	if strings.EqualFold(location, Off) {
		return nil, nil
	}
	if !strings.Contains(location, "://") {
		return Folder(location), nil
	}
	u, err := url.Parse(location)
	switch { // no message repeats the URL, which may hold a secret
	case err != nil:
	case u.User != nil || u.RawQuery != "":
		return nil, errors.New("--archive takes no credentials or options; set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL")
	case u.Scheme == "file" && u.Host == "" && u.Path != "":
		return Folder(u.Path), nil
	case u.Scheme == "s3" && u.Host != "":
		return openBucket(u.Host, strings.Trim(u.Path, "/"))
	}
	return nil, fmt.Errorf("--archive must be a folder, s3://BUCKET/PREFIX or %s", Off)
}
