package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Disk is the folder of a small file system that is the test's own. Making one needs root.
type Disk string

// NewDisk mounts a tmpfs of so many MiB until the test ends.
func NewDisk(t testing.TB, mib int) Disk {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)); err != nil {
		t.Fatalf("mount a tmpfs, which needs root: %v", err)
	}
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return Disk(dir)
}

// Fill takes all the room that is left, also when it is called again.
func (d Disk) Fill(t testing.TB) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(string(d), "ballast"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Must(t, err)
	defer file.Close()
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(chunk)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

// Free gives back what Fill took.
func (d Disk) Free(t testing.TB) {
	t.Helper()
	Must(t, os.Remove(filepath.Join(string(d), "ballast")))
}
