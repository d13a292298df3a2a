//go:build !unix

package controlplane

import "syscall"

// A tether does nothing on Windows, where programs share the console and so
// its Ctrl-C.
type tether struct{}

func newTether(string) (*tether, error) { return &tether{}, nil }

func (*tether) wrap(_, path string) (string, error) { return path, nil }

func (*tether) cut() {}

func ownGroup() *syscall.SysProcAttr { return nil }
