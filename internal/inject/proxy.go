package inject

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
)

const (
	// serverTimeout is when the API server gives up on a request.
	serverTimeout = time.Minute
	// maxProxyBody is ten times what the API server accepts.
	maxProxyBody = 32 << 20
)

// NewProxy serves upstream to other processes, with upstream's credentials.
// Requests go through wrap's result, which is usually [Injector.Transport].
func NewProxy(upstream *rest.Config, wrap func(http.RoundTripper) http.RoundTripper) (*loopback.Server, error) {
	if upstream == nil {
		return nil, errors.New("proxy: the config is nil")
	}
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	next, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return loopback.Serve(http.MaxBytesHandler(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: wrap(next), FlushInterval: -1, ErrorHandler: failAsNetwork, ErrorLog: log.New(io.Discard, "", 0),
	}, maxProxyBody), nil)
}

// failAsNetwork does to the connection what err says happened to it.
func failAsNetwork(w http.ResponseWriter, r *http.Request, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		writeError(w, r, apierrors.NewRequestEntityTooLargeError(err.Error()))
	case errors.Is(err, context.DeadlineExceeded):
		select {
		case <-r.Context().Done():
		case <-time.After(serverTimeout):
			writeError(w, r, timeoutError(Fault{}, Call{}))
		}
	case errors.Is(err, syscall.ECONNRESET):
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		tcp := conn.(*tls.Conn).NetConn().(*net.TCPConn)
		_ = tcp.SetLinger(0) // without it the client sees a clean end instead
		tcp.Close()
	default:
		writeError(w, r, apierrors.NewInternalError(err))
	}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	resp, err := (&roundTrip{req: r}).finish(err)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // the client may have gone
}
