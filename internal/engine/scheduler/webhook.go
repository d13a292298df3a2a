package scheduler

import (
	"errors"
	"net/http"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Webhooks reaches a webhook server in another process.
type Webhooks interface {
	http.RoundTripper
	// Up reports whether the server accepts connections now.
	Up() bool
}

// Serve sends the cluster's webhook calls to a server in another process, for as long as this one lives.
func (h Host) Serve(server Webhooks) {
	h.instance.run.locked(func() { h.instance.outsideWebhooks = server })
}

// hasWebhooks reports whether writes may need a running controller to admit them.
func (w *world) hasWebhooks() bool {
	return w.webhookConfigs > 0 || len(w.cfg.Cluster.Webhooks) > 0 && w.cfg.Pool != nil
}

func (f *fleet) servesWebhooks() bool {
	for in := range f.instances() {
		if in.hooksUp() && !in.stopping() || in.outsideWebhooks != nil && in.outsideWebhooks.Up() {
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
	why, _ := req.Context().Value(causeKey{}).(cause)
	r.locked(func() {
		r.fleet.hooksRunning++
		if e := why.entry; e != nil {
			if e.Hooked = true; slices.Contains(e.Moves, trace.WebhookDown) {
				return
			}
		}
		for in := range r.fleet.instances() {
			if in.outsideWebhooks != nil && (server == nil || in.outsideWebhooks.Up()) {
				server = in.outsideWebhooks
			} else if server == nil && in.hooksUp() {
				if handler, pattern := in.webhooks.WebhookMux().Handler(req); pattern != "" {
					server = memory.Serving(handler)
				}
			}
		}
	})
	defer r.locked(func() { r.fleet.hooksRunning-- })
	if server == nil {
		return nil, errors.New("connection refused: no running controller serves " + req.URL.Path)
	}
	if why.entry == nil && !r.traits.Exact {
		r.bubble.Mark("") // a real server's call comes on a goroutine of no run, whose panic would go unnoticed
	}
	return server.RoundTrip(req)
}
