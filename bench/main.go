// Bench measures the in-memory cluster beside controller-runtime's fake client
// and envtest, in one run, and prints the ratios. Run it with "make bench";
// docs/performance.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/pprof"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	only    = flag.String("run", "", "measure only the rows whose name matches this `regexp`")
	command = flag.String("seatrial", "", "the `path` of the seatrial command, for the rows over a socket")
	alone   = flag.Bool("alone", false, "leave out the peers, so that a profile shows Seatrial only")
	byCPU   = flag.Bool("cpu", false,
		"measure this process's CPU time, which suits a busy machine, and so leave out envtest and the socket")
	profile = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	cold    = flag.Bool("cold", false, "also build each public package from an empty cache, which takes minutes")
)

func main() {
	flag.Parse()
	log.SetLogger(logr.Discard())
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	// An interrupt fails the next call, so that envtest's processes are still stopped.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *byCPU && *cold {
		return errors.New("-cold times other processes, which -cpu cannot")
	} else if *byCPU {
		if _, err := cpuTime(); err != nil {
			return err
		}
		*command = ""
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s %s/%s, %d CPUs\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	l := &lab{wanted: wanted}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.open(); err != nil {
		return err
	}
	for _, section := range []func(context.Context) error{
		l.calls, l.otherClients, l.starts, l.explored, l.searches,
		l.processes, l.scale, l.collecting, l.builds, l.libraries,
	} {
		if err := section(ctx); err != nil {
			return err
		}
	}
	return nil
}
