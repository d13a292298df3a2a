//go:build unix

package atexit

import "syscall"

// ownGroup keeps Ctrl-C from the shell.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
