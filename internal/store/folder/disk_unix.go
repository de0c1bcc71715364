//go:build linux || darwin

package folder

import "syscall"

// Free returns the bytes that are free under dir, or 0 if that is unknown.
func Free(dir string) uint64 {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil {
		return 0
	}
	return max(1, fs.Bavail*uint64(fs.Bsize))
}
