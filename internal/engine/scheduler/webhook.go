package scheduler

import (
	"errors"
	"net/http"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// hasWebhooks reports whether writes may need a running controller to admit them.
func (r *run) hasWebhooks() bool {
	return r.webhookConfigs > 0 || len(r.cfg.Cluster.Webhooks) > 0 && r.cfg.Webhooks != nil
}

func (r *run) servesWebhooks() bool {
	for in := range r.instances() {
		if in.hooksUp() || r.cfg.Webhooks != nil && r.cfg.Webhooks.Up() {
			return true
		}
	}
	return false
}

func (in *instance) hooksUp() bool {
	return in.webhooks != nil && in.webhooks.StartedChecker()(nil) == nil
}

// A webhookRouter sends the API server's webhook calls to a living instance that serves their path.
type webhookRouter struct{ run *run }

func (w webhookRouter) RoundTrip(req *http.Request) (*http.Response, error) {
	r := w.run
	var server http.RoundTripper
	r.locked(func() {
		r.hooksRunning++
		for in := range r.instances() {
			if r.cfg.Webhooks != nil {
				server = r.cfg.Webhooks
			} else if server == nil && in.hooksUp() {
				if handler, pattern := in.webhooks.WebhookMux().Handler(req); pattern != "" {
					server = memory.Serving(handler)
				}
			}
		}
	})
	defer r.locked(func() { r.hooksRunning-- })
	if server == nil {
		return nil, errors.New("connection refused: no running controller serves " + req.URL.Path)
	}
	return server.RoundTrip(req)
}
