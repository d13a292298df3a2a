// Package crash explains the fatal errors with which the Go runtime guards a virtual clock.
//
// The runtime ends the process if a channel or timer that was made in a bubble of testing/synctest is used
// outside it. Nothing can recover from that, and the message names neither a cause nor a cure. So the first
// run starts the program a second time as a monitor, as the documentation of [debug.SetCrashOutput] suggests.
// The monitor waits for the stack dump, adds an account of it to standard error, and ends with the process.
//
// This package imports little, so that Go initialises it early. The monitor ends there, and so runs
// neither the program's main function nor the initialisers of packages that import Kubernetes.
package crash

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
)

const (
	monitorVariable = "SEATRIAL_CRASH_MONITOR"
	// runPrefix starts the lines that tell the monitor of the current run. No line of a dump starts so.
	runPrefix = "\x00"
)

func init() {
	if os.Getenv(monitorVariable) != "" {
		os.Stdout.Close() // says that it is ready
		fmt.Fprint(os.Stderr, account(read(os.Stdin)))
		os.Exit(1) // nobody looks, and with 0 the race detector would wait for a second
	}
}

// monitor returns the pipe to the monitor. Where none can be started, fatal errors go without an account.
var monitor = sync.OnceValue(func() io.Writer {
	program, err := os.Executable()
	if err != nil {
		return io.Discard
	}
	r, w, err := os.Pipe()
	if err != nil {
		return io.Discard
	}
	defer r.Close()
	starting, started, err := os.Pipe()
	if err != nil {
		w.Close()
		return io.Discard
	}
	defer starting.Close()
	process, err := os.StartProcess(program, []string{program}, &os.ProcAttr{
		Env: append(os.Environ(), monitorVariable+"=1"), Files: []*os.File{r, started, os.Stderr},
	})
	if started.Close(); err != nil {
		w.Close()
		return io.Discard
	}
	_ = process.Release()
	// A monitor that was still starting would speak after whoever waits for this process has read its output.
	_, _ = io.Copy(io.Discard, starting)
	_ = debug.SetCrashOutput(w, debug.CrashOptions{})
	return w
})

// During tells the monitor which run is under way, until the returned function is called.
func During(run string) (over func()) {
	tell := func(run string) { _, _ = io.WriteString(monitor(), runPrefix+run+"\n") }
	tell(strings.ReplaceAll(run, "\n", " "))
	return func() { tell("") }
}

// read waits for the end of the process, and returns the run that was under way and the dump, if any.
// Where a goroutine has crossed a bubble, it returns with that one's stack, so that the account is out
// before the process is gone.
func read(r io.Reader) (run, dump string) {
	var text strings.Builder
	lines := bufio.NewReader(r)
	for last := ""; ; {
		line, err := lines.ReadString('\n')
		if name, ok := strings.CutPrefix(line, runPrefix); !ok {
			text.WriteString(line)
		} else if text.Len() == 0 {
			run = strings.TrimSpace(name)
		}
		if err != nil || strings.HasPrefix(last, "created by ") && crossedABubble(text.String()) {
			return run, text.String()
		}
		last = line
	}
}
