package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/fleetstream/fleetstream/internal/retry"
)

// ErrDamaged means that the SQLite file is out of use until SetAside.
var ErrDamaged = errors.New("the history file is damaged")

// damagedMark follows the database's name in that of a file which was set aside.
const damagedMark = ".damaged-"

// use runs whatever touches the database, and notes the damage that it meets.
func (db *DB) use(work func() error) error {
	db.users.Add(1)
	defer db.users.Add(-1)
	if err := db.Damage(); err != nil {
		return err
	}
	err := work()
	if e, ok := errors.AsType[*sqlite.Error](err); ok && (e.Code()&0xff == sqlite3.SQLITE_CORRUPT || e.Code() == sqlite3.SQLITE_NOTADB) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if errors.Is(err, ErrDamaged) {
		db.damage.CompareAndSwap(nil, &err)
	}
	return err
}

// Damage returns ErrDamaged with its cause, or nil if none has been met.
func (db *DB) Damage() error {
	if err := db.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// Scrub reads a whole SQLite file, to meet any damage before a user does.
func (db *DB) Scrub(ctx context.Context) error {
	if db.postgres {
		return nil
	}
	return db.use(func() error {
		var verdict string
		err := db.reader.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
		if err == nil && verdict != "ok" {
			err = fmt.Errorf("%w: %s", ErrDamaged, strings.Join(strings.Fields(verdict), " "))
		}
		return err
	})
}

// SetAside renames a damaged file, so that the database starts again empty, and returns its new path.
func (db *DB) SetAside(ctx context.Context) (path string, err error) {
	for db.users.Load() > 0 {
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return "", err
		}
	}
	db.reader.SetMaxIdleConns(0) // which closes the file
	db.writer.SetMaxIdleConns(0)
	defer db.reader.SetMaxIdleConns(sqliteReaders)
	defer db.writer.SetMaxIdleConns(1)
	path = db.name + damagedMark + time.Now().UTC().Format("20060102T150405.000Z")
	for _, suffix := range []string{"-shm", "-wal", ""} { // a journal that stayed would damage the new file
		if err := os.Rename(db.name+suffix, path+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("set the damaged history aside: %w", err)
		}
	}
	db.migrated.Store(false)
	db.damage.Store(nil)
	return path, nil
}

// DamagedFiles lists the names of the files that were set aside and are still there.
func (db *DB) DamagedFiles() []string {
	if db.postgres {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(filepath.Dir(db.name)), filepath.Base(db.name)+damagedMark+"*Z") // the pattern is sound
	return names
}
