//go:build unix

package controlplane

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"al.essio.dev/pkg/shellescape"
)

// A tether ties programs to the life of this process.
//
// Envtest starts each program in a process group of its own, where not even
// Ctrl-C reaches it. So each is started through a script, which leaves a
// watcher reading a pipe that only this process holds open. The kernel closes
// the pipe however this process ends, and the watcher then kills the program.
// The watcher is in the program's group, so the program's pid cannot be reused
// in the meantime.
type tether struct {
	dir  string
	pipe *os.File
}

// The pipe is first opened for writing too, so that opening it cannot block.
const script = `#!/bin/sh
if [ "$1" != --help ]; then
	exec 4<>%[1]s/tether 3<%[1]s/tether 4>&-
	(read -r _ <&3; kill -9 $$; rm -rf %[1]s) >/dev/null 2>&1 &
fi
exec %[2]s "$@" 3<&-
`

func newTether(dir string) (*tether, error) {
	path := filepath.Join(dir, "tether")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("making the pipe %s: %w", path, err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &tether{dir: dir, pipe: pipe}, nil
}

// wrap returns a program that runs the one at path, tethered.
func (t *tether) wrap(name, path string) (string, error) {
	wrapper := filepath.Join(t.dir, name)
	// A fork while the script is open for writing would make it unfit to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return wrapper, os.WriteFile(wrapper,
		fmt.Appendf(nil, script, shellescape.Quote(t.dir), shellescape.Quote(path)), 0o700)
}

func (t *tether) cut() { t.pipe.Close() }

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
