package standin

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
)

// refuseLookups keeps the clients that use no proxy from finding other machines, unless the user allows calls to those.
func refuseLookups() {
	if os.Getenv("HTTPS_PROXY") != conform.DeadProxy {
		return
	}
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the test lets the operator look up no name")
	}}
	// The first lookup makes channels for all later ones, and those must belong to no run's virtual clock.
	_, _ = net.LookupHost("first.invalid")
}
