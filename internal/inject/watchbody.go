package inject

import (
	"context"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/internal/kube/watchstream"
)

// relayBody passes the events in the body of a watch through the rules.
func (in *Injector) relayBody(ctx context.Context, call Call, resp *http.Response) {
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), runtime.ContentTypeJSON) {
		return
	}
	events := make(chan watch.Event)
	source := &bodyWatch{ProxyWatcher: watch.NewProxyWatcher(events), body: resp.Body}
	broken := make(chan error, 1)
	go func() {
		defer close(events)
		for next := watchstream.Events(source.body); ; {
			event, err := next()
			if err != nil {
				if !source.Stopping() {
					broken <- err
				}
				return
			}
			select {
			case events <- watch.Event{
				Type:   watch.EventType(event.Type),
				Object: &runtime.Unknown{Raw: event.Object.Raw, ContentType: runtime.ContentTypeJSON},
			}:
			case <-source.StopChan():
				return
			}
		}
	}()
	relayed := &relayedEvents{ctx: ctx, events: in.relay(ctx, call, source), broken: broken}
	watchstream.Replace(resp, relayed.next, relayed)
}

// bodyWatch is the events decoded from a body.
type bodyWatch struct {
	*watch.ProxyWatcher
	body io.ReadCloser
}

func (w *bodyWatch) Stop() {
	w.ProxyWatcher.Stop()
	w.body.Close()
}

// relayedEvents are the events that come out of the rules.
type relayedEvents struct {
	ctx    context.Context
	events watch.Interface
	broken <-chan error
}

func (r *relayedEvents) next() (metav1.WatchEvent, error) {
	event, open := <-r.events.ResultChan()
	if !open {
		return metav1.WatchEvent{}, r.end()
	}
	return metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: event.Object}}, nil
}

// end tells why there are no more events.
func (r *relayedEvents) end() error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	select {
	case err := <-r.broken:
		return err
	default:
		return io.EOF
	}
}

func (r *relayedEvents) Close() error {
	r.events.Stop()
	return nil
}
