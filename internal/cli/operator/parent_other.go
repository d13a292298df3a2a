//go:build unix && !linux

package operator

import "syscall"

// dieWithParent cannot be arranged here.
func dieWithParent(*syscall.SysProcAttr) {}
