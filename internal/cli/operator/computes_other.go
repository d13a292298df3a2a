//go:build !linux

package operator

// computes cannot be seen here.
func computes(int) bool { return false }
