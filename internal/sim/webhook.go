package sim

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// A webhookServer is a manager's webhook server without the socket.
type webhookServer struct {
	mux     *http.ServeMux
	started atomic.Bool
}

func (s *webhookServer) NeedLeaderElection() bool                { return false }
func (s *webhookServer) Register(path string, hook http.Handler) { s.mux.Handle(path, hook) }
func (s *webhookServer) WebhookMux() *http.ServeMux              { return s.mux }
func (s *webhookServer) StartedChecker() healthz.Checker         { return healthz.Ping }

func (s *webhookServer) Start(ctx context.Context) error {
	s.started.Store(true)
	<-ctx.Done()
	return nil
}

// hasWebhooks reports whether writes may need a running controller to admit them.
func (r *run) hasWebhooks() bool { return r.webhookConfigs > 0 }

func (r *run) servesWebhooks() bool {
	for in := range r.instances() {
		if in.webhooks != nil && in.webhooks.started.Load() {
			return true
		}
	}
	return false
}

// A webhookRouter sends the API server's webhook calls to a living instance that serves their path.
type webhookRouter struct{ run *run }

func (w webhookRouter) RoundTrip(req *http.Request) (*http.Response, error) {
	r := w.run
	var handler http.Handler
	r.locked(func() {
		for in := range r.instances() {
			if handler != nil || in.webhooks == nil || !in.webhooks.started.Load() {
				continue
			}
			if h, pattern := in.webhooks.mux.Handler(req); pattern != "" {
				handler = h
				r.hooksRunning++
			}
		}
	})
	if handler == nil {
		return nil, errors.New("connection refused: no running controller serves " + req.URL.Path)
	}
	defer r.locked(func() { r.hooksRunning-- })
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, req)
	return reply.Result(), nil
}
