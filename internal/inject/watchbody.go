package inject

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// askForJSON narrows a watch to the one encoding that every client reads and
// that relayBody can part into events.
func askForJSON(req *http.Request) *http.Request {
	accepted := slices.DeleteFunc(strings.Split(req.Header.Get("Accept"), ","), func(mediaType string) bool {
		return !strings.HasPrefix(strings.TrimSpace(mediaType), runtime.ContentTypeJSON)
	})
	req = req.WithContext(req.Context())
	req.Header = plainHeader(req.Header)
	req.Header.Set("Accept", strings.Join(append(accepted, runtime.ContentTypeJSON), ","))
	return req
}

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
		for decoder := json.NewDecoder(source.body); ; {
			var event metav1.WatchEvent
			if err := decoder.Decode(&event); err != nil {
				if !source.Stopping() {
					broken <- err
				}
				return
			}
			select {
			case events <- watch.Event{Type: watch.EventType(event.Type), Object: &runtime.Unknown{Raw: event.Object.Raw, ContentType: runtime.ContentTypeJSON}}:
			case <-source.StopChan():
				return
			}
		}
	}()
	resp.Body = &eventBody{ctx: ctx, events: in.relay(ctx, call, source), broken: broken}
	resp.ContentLength = -1
	resp.Header.Del("Content-Length")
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

// eventBody is a body encoded from events.
type eventBody struct {
	ctx    context.Context
	events watch.Interface
	broken <-chan error
	unread []byte
}

func (b *eventBody) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		event, open := <-b.events.ResultChan()
		if !open {
			return 0, b.end()
		}
		line, err := json.Marshal(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: event.Object}})
		if err != nil {
			return 0, err
		}
		b.unread = append(line, '\n')
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// end tells why there are no more events.
func (b *eventBody) end() error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	select {
	case err := <-b.broken:
		return err
	default:
		return io.EOF
	}
}

func (b *eventBody) Close() error {
	b.events.Stop()
	return nil
}
