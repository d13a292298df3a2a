// Package atexit runs a shell script once this process has ended, even if it was killed.
//
// The shell reads a pipe that only this process holds open, and the kernel closes
// the pipe however the process ends. Where there is no /bin/sh, as on Windows,
// nothing is run.
package atexit

import (
	"io"
	"os/exec"
)

const shell = "/bin/sh"

// A Hook is a script that waits for the end of this process.
type Hook struct {
	cmd   *exec.Cmd
	input io.Writer
}

// Run arranges for a script to run with the given arguments. It finds in $told what [Hook.Tell] was given.
func Run(script string, args ...string) (*Hook, error) {
	if _, err := exec.LookPath(shell); err != nil {
		return &Hook{input: io.Discard}, nil
	}
	cmd := exec.Command(shell, append([]string{"-c", "told=$(cat)\n" + script, "seatrial-at-exit"}, args...)...)
	cmd.SysProcAttr = ownGroup()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Hook{cmd, input}, cmd.Start()
}

// Tell gives the script some text that was not known at first, or that must not show in the list of processes.
func (h *Hook) Tell(text string) {
	_, _ = io.WriteString(h.input, text) // It fails only if somebody has killed the shell.
}

// Cancel calls the script off.
func (h *Hook) Cancel() {
	if h.cmd != nil {
		_ = h.cmd.Process.Kill() // It can only have been killed already.
		_ = h.cmd.Wait()
	}
}
