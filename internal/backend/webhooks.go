package backend

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// WebhookServer is a manager's webhook server with no socket and no
// certificate: the API server calls its mux directly. The zero value is ready for use.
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
