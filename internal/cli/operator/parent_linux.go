package operator

import "syscall"

// dieWithParent covers our own death by a signal that cannot be caught.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
