package operator

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup kills the tree under a living process. The id of a dead one may be another's by now.
func killGroup(p *os.Process) error {
	if err := p.Signal(syscall.Signal(0)); !errors.Is(err, syscall.EWINDOWS) {
		return os.ErrProcessDone
	}
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}
