//go:build !linux && !darwin

package hub

func diskFree(string) uint64 { return 0 }
