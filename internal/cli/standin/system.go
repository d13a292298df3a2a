package standin

import (
	"context"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"
)

// SetupSignalHandler stands in for controller-runtime's.
func SetupSignalHandler() context.Context { return ended() }

// Notify stands in for signal.Notify. The only signal that ever comes is the one that ends the process.
func Notify(c chan<- os.Signal, signals ...os.Signal) {
	if signal, ok := ending(signals); ok {
		context.AfterFunc(ended(), func() {
			select {
			case c <- signal:
			default:
			}
		})
	}
}

// NotifyContext stands in for signal.NotifyContext.
func NotifyContext(parent context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	if _, ok := ending(signals); ok {
		context.AfterFunc(ended(), cancel)
	}
	return ctx, cancel
}

func ending(signals []os.Signal) (os.Signal, bool) {
	if len(signals) == 0 || slices.Contains(signals, os.Signal(syscall.SIGTERM)) {
		return syscall.SIGTERM, true
	}
	return os.Interrupt, slices.Contains(signals, os.Interrupt)
}

// ReadFile stands in for os.ReadFile, and sees the files that are mounted in the operator's container.
func ReadFile(name string) ([]byte, error) { return os.ReadFile(job.Mounts.Path(name)) }

// Open does the same for os.Open.
func Open(name string) (*os.File, error) { return os.Open(job.Mounts.Path(name)) }

// Stat does the same for os.Stat.
func Stat(name string) (fs.FileInfo, error) { return os.Stat(job.Mounts.Path(name)) }

// ReadDir does the same for os.ReadDir.
func ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(job.Mounts.Path(name)) }

// Serve stands in for each function and method that is named ListenAndServe or ListenAndServeTLS. Nobody ever calls.
func Serve(...any) error {
	<-ended().Done()
	return http.ErrServerClosed
}

// Listen stands in for net.Listen. Nobody ever connects.
func Listen(string, string) (net.Listener, error) {
	ctx, cancel := context.WithCancel(ended())
	return idleListener{ctx, cancel}, nil
}

type idleListener struct {
	ctx   context.Context
	close func()
}

func (l idleListener) Accept() (net.Conn, error) {
	<-l.ctx.Done()
	return nil, net.ErrClosed
}

func (l idleListener) Close() error { l.close(); return nil }
func (idleListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
