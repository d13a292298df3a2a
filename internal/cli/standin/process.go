// Package standin runs an operator's own main function as a process under test.
//
// The command builds it into the operator, whose calls of os.Exit, manager.New and the like it
// has pointed at the stand-ins here. An operator cannot import an internal package, so that
// build gives these files the import path github.com/seatrial-dev/seatrial/standin.
package standin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/engine/ambient"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

// A process is one call of the operator's main function.
type process struct {
	// ctx ends when the process is killed, or told to shut down.
	ctx    context.Context
	host   scheduler.Host
	config *rest.Config
	// owner is what the goroutines of the process carry.
	owner any
}

var (
	// job is what the command has asked for.
	// It is read before the operator's packages that use a stand-in are initialised.
	job, jobErr = conform.ReadJob()
	latest      atomic.Pointer[process]
	// This lets the operator make a client while its packages are initialised. A run reports any error.
	_, _ = ambient.Home()
)

// current returns the caller's process, which is nil before the first start, and whether a later one has taken its place.
func current() (p *process, replaced bool) {
	p = latest.Load()
	owner := bubble.Owner()
	return p, p != nil && owner != nil && owner != p.owner
}

// ended returns a context that ends with the caller's process.
func ended() context.Context {
	switch p, replaced := current(); {
	case p == nil:
		return context.Background()
	case replaced:
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx
	default:
		return p.ctx
	}
}

// Main does the command's job with the operator's main function, and exits.
func Main(main func()) {
	if jobErr != nil {
		fmt.Fprintln(os.Stderr, "seatrial: this program is run by seatrial conform:", jobErr)
		os.Exit(2)
	}
	commandLines := saveCommandLines()
	build, _ := debug.ReadBuildInfo() // the command builds in module mode
	initial := takeSnapshot(build.Main.Path, variables)
	initTesting()
	refuseLookups()
	ctrl.NewManager, ctrl.SetupSignalHandler, klog.OsExit = NewManager, SetupSignalHandler, Exit
	open := func() (conform.Subject, error) {
		log, err := job.NewLog()
		if err != nil {
			return conform.Subject{}, err
		}
		captureOutput(log)
		return conform.Subject{Start: func(ctx context.Context, config *rest.Config) error {
			host, _ := scheduler.HostOf(config)
			latest.Store(&process{ctx: ctx, host: host, config: config, owner: bubble.Owner()})
			output.begin()
			initial.restore()
			commandLines.restore()
			http.DefaultServeMux = http.NewServeMux()
			return call(ctx, main)
		}}, nil
	}
	// On a goroutine of its own, no step of Seatrial's has a line of the operator's on its stack.
	status := make(chan int)
	go func() { status <- job.Work(open) }()
	os.Exit(<-status)
}

// call takes a panic in main itself for an exit, since that is how many programs give up when a call
// fails at their start.
func call(ctx context.Context, main func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("main panics at %s: %v", callsite.Here(), value)
		}
	}()
	if main(); ctx.Err() != nil {
		return nil
	}
	return errors.New("main returns" + output.tail())
}

// Exit stands in for os.Exit.
func Exit(status int) {
	p, replaced := current()
	if p == nil {
		os.Exit(status)
	}
	if !replaced {
		p.host.Exit(fmt.Errorf("exit status %d at %s%s", status, callsite.Here(), output.tail()))
	}
	runtime.Goexit()
}

// Fatal stands in for log.Fatal and log.Fatalln.
func Fatal(args ...any) {
	fmt.Fprintln(os.Stderr, args...)
	Exit(1)
}

// Fatalf stands in for log.Fatalf.
func Fatalf(format string, args ...any) { Fatal(fmt.Sprintf(format, args...)) }
