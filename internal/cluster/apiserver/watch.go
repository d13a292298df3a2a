package apiserver

import (
	"context"
	"io"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

const bookmarkInterval = time.Minute

// A WatchEvent is an event that a watch is about to send. Its object is shared and immutable.
type WatchEvent struct {
	Type    watch.EventType
	Kind    schema.GroupVersionKind
	Version uint64
	Object  client.Object
	// Initial marks the events of a streaming list, its closing bookmark included.
	Initial bool
}

type gateKey struct{}

// WithWatchGate has gate called before each event that the request's watch
// sends. It may block. If it returns io.EOF the stream closes without the
// event; any other error is sent as an ERROR event, and the stream then closes.
// A gated watch has no timeout and no periodic bookmarks, and never falls too far behind.
func WithWatchGate(ctx context.Context, gate func(WatchEvent) error) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

// An event is what a door sends on.
type event struct {
	kind   watch.EventType
	record *store.Record
}

// A stream is an open watch. It works only while its reader calls next.
type stream struct {
	server  *Server
	request *request
	filter  *filter
	gate    func(WatchEvent) error
	cursor  *store.Cursor
	initial []event
	// The timers' channels are nil where the watch has no use for them.
	timeout, bookmarks <-chan time.Time
	bookmarkDue        bool
	stopped            chan struct{}
	stop               func()
}

// watch opens a watch. The caller must call its stop.
func (s *Server) watch(r *request, options *metav1.ListOptions) (*stream, error) {
	f, err := r.newFilter(options)
	if err != nil {
		return nil, err
	}
	w := &stream{server: s, request: r, filter: f, stopped: make(chan struct{})}
	w.gate, _ = r.ctx.Value(gateKey{}).(func(WatchEvent) error)
	from := f.version
	if ptr.Deref(f.SendInitialEvents, from == 0) {
		if from, err = w.list(); err != nil {
			return nil, err
		}
	} else if from == 0 {
		from = s.Version()
	}
	w.cursor = s.store.Follow(r.resource.Storage, from, w.gate != nil)
	w.stop = sync.OnceFunc(func() {
		close(w.stopped)
		w.cursor.Close()
	})
	if w.gate == nil {
		if seconds := ptr.Deref(f.TimeoutSeconds, 0); seconds > 0 {
			w.timeout = time.After(time.Duration(min(seconds, 1<<31)) * time.Second)
		}
		if f.AllowWatchBookmarks {
			w.bookmarks = time.Tick(bookmarkInterval)
		}
	}
	return w, nil
}

// list queues the events that describe the present, and returns their version.
func (w *stream) list() (uint64, error) {
	s, r, f := w.server, w.request, w.filter
	if err := s.reached(f.version); err != nil {
		return 0, err
	}
	f.query.Version = viewOf(r.ctx)
	records, version, err := s.store.List(r.resource.Storage, f.query)
	if err != nil {
		return 0, apierrors.NewResourceExpired(err.Error())
	}
	for _, record := range records {
		if s.matches(r, f, record) {
			w.initial = append(w.initial, event{watch.Added, record})
		}
	}
	if f.SendInitialEvents != nil && f.AllowWatchBookmarks {
		end := w.bookmark(version)
		end.record.Object.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		w.initial = append(w.initial, end)
	}
	return version, nil
}

func (w *stream) bookmark(version uint64) event {
	obj := w.request.resource.New()
	obj.SetResourceVersion(strconv.FormatUint(version, 10))
	return event{watch.Bookmark, &store.Record{Object: obj, Resource: w.request.resource, Version: version}}
}

// next waits for the next event. io.EOF ends the stream quietly; any other
// error is to be sent as its last event.
func (w *stream) next() (e event, err error) {
	initial := len(w.initial) > 0
	if initial {
		e, w.initial[0] = w.initial[0], event{}
		w.initial = w.initial[1:]
	} else if e, err = w.follow(); err != nil {
		return e, err
	}
	if w.gate != nil {
		err = w.gate(WatchEvent{
			Type: e.kind, Kind: w.request.resource.Kind, Version: e.record.Version,
			Object: e.record.Object, Initial: initial,
		})
	}
	return e, err
}

func (w *stream) follow() (event, error) {
	s, r := w.server, w.request
	for {
		select {
		case <-w.stopped:
			return event{}, io.EOF
		case <-w.timeout:
			return event{}, io.EOF
		default:
		}
		served := r.resource.Definition == nil || s.stillServes(r)
		change, ok, err := w.cursor.Next()
		if err != nil {
			return event{}, apierrors.NewResourceExpired(err.Error())
		}
		if ok {
			switch was, is := s.matches(r, w.filter, change.Old), s.matches(r, w.filter, change.New); {
			case was && is:
				return event{watch.Modified, change.New}, nil
			case is:
				return event{watch.Added, change.New}, nil
			case was:
				return event{watch.Deleted, at(change.Old, change.Version)}, nil
			}
			continue
		}
		if !served {
			return event{}, io.EOF
		}
		if w.bookmarkDue {
			w.bookmarkDue = false
			return w.bookmark(w.cursor.Version()), nil
		}
		select {
		case <-w.cursor.Ready():
			continue
		case <-w.bookmarks:
			w.bookmarkDue = true
			continue
		case <-w.timeout:
		case <-w.stopped:
		case <-r.ctx.Done():
		case <-s.closed:
		}
		return event{}, io.EOF
	}
}

// stillServes reports whether the definition of a request's resource is still the one in force.
func (s *Server) stillServes(r *request) bool {
	return s.catalog.Load().ByKind(r.resource.Kind) == r.resource
}
