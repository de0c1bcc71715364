//go:build !linux && !darwin

package folder

// Free returns 0, for unknown.
func Free(string) uint64 { return 0 }
