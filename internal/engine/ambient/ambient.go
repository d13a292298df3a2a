// Package ambient gives each process under test its own view of what a real process has to
// itself and a test binary shares: the kubeconfig that libraries find, and the registries of metrics.
package ambient

import (
	"net/http"
	"sync"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
)

// A Process is one life of a process under test.
type Process struct {
	// Host and Transport reach the run's cluster.
	Host      string
	Transport http.RoundTripper
	// Further returns the transport to a further cluster of the run.
	Further func(cluster string) (http.RoundTripper, error)

	// metrics maps each shared registry to one that holds what this process has registered there.
	metrics sync.Map
}

// Adopt makes the calling goroutine, and all that it starts, part of the process.
func (p *Process) Adopt(b *bubble.Bubble) { b.Adopt(p) }

// current returns the process that the calling goroutine is part of, or nil.
func current() *Process {
	p, _ := bubble.Owner().(*Process)
	return p
}

var (
	mu sync.Mutex
	// runs counts the runs that are under way or wait for their turn. After the last, restore is called.
	runs    int
	restore func()
)

// Enter puts the user's own clusters out of reach until leave is called.
func Enter() (leave func(), err error) {
	mu.Lock()
	defer mu.Unlock()
	wrapRegistries()
	serveKubeconfigs()
	if runs == 0 {
		if restore, err = redirectKubeconfig(); err != nil {
			return nil, err
		}
	}
	runs++
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if runs--; runs == 0 {
			restore()
		}
	}, nil
}
