//go:build !unix

package atexit

import "syscall"

func ownGroup() *syscall.SysProcAttr { return nil }
