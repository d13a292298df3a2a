package backend

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// WebhookServer is a manager's webhook server with no socket and no
// certificate: the API server calls it as a RoundTripper. The zero value is ready for use.
type WebhookServer struct {
	mux     http.ServeMux
	running atomic.Bool
}

// NeedLeaderElection is false, as for every webhook server.
func (s *WebhookServer) NeedLeaderElection() bool { return false }

// Register serves hook at path.
func (s *WebhookServer) Register(path string, hook http.Handler) { s.mux.Handle(path, hook) }

// WebhookMux returns the registered hooks.
func (s *WebhookServer) WebhookMux() *http.ServeMux { return &s.mux }

// StartedChecker passes while the server runs.
func (s *WebhookServer) StartedChecker() healthz.Checker {
	return func(*http.Request) error {
		if !s.running.Load() {
			return errors.New("the webhook server is not running")
		}
		return nil
	}
}

// Start blocks until ctx ends.
func (s *WebhookServer) Start(ctx context.Context) error {
	s.running.Store(true)
	defer s.running.Store(false)
	<-ctx.Done()
	return nil
}

// RoundTrip calls a hook on the caller's goroutine. It does not wait for Start,
// so that a test need not race its manager.
func (s *WebhookServer) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	s.mux.ServeHTTP(reply, req)
	return reply.Result(), nil
}
