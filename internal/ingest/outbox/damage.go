package outbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

var errDamaged = errors.New("it is damaged")

// openFile opens a database, and reads all of it. The error wraps errDamaged if the fault lies in
// the file's bytes, and not in the machine.
func openFile(path string) (db *bbolt.DB, err error) {
	// bbolt panics at a page that makes no sense, and faults at one that lies past the end of the file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil { // it may hold its locks, so it is not closed
			db, err = nil, fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return nil, ErrLocked
	case errors.As(err, new(*fs.PathError)), errors.As(err, new(syscall.Errno)):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err = db.View(readAll); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func readAll(tx *bbolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return fmt.Errorf("%w: %d of its %d bytes are left", errDamaged, info.Size(), tx.Size())
	}
	return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
		return b.ForEach(func(_, _ []byte) error { return nil })
	})
}

// replaceDamaged keeps the latest damaged file beside a new one. A sync makes up for the state that it held.
func (o *Outbox) replaceDamaged(path string, why error) error {
	if err := os.Rename(path, path+".damaged"); err != nil {
		return errors.Join(why, err)
	}
	o.cfg.Log.Error().Err(why).Str("file", path+".damaged").Msg("set the outbox aside, with what waited in it, and began a new one")
	o.queue, o.probes = queue{}, probeLane{}
	err := o.openAt(path)
	if errors.Is(err, syscall.ENOSPC) && errors.Join(os.Truncate(path+".damaged", 0), os.Remove(path)) == nil {
		return o.openAt(path) // to report matters more than to keep it
	}
	return err
}
