package inject

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// EventFault is what the rules want done with one watch event.
type EventFault struct {
	// Lag is how long after its arrival the event is delivered.
	Lag time.Duration
	// End closes the watch in place of the event.
	End bool
	// Err, if not nil, is the object of an ERROR event to send before the end.
	Err runtime.Object
}

// Event counts one event, carrying obj, of the watch that call opened.
func (in *Injector) Event(ctx context.Context, call Call, obj runtime.Object) (effect EventFault) {
	in.mu.Lock()
	concerned := slices.ContainsFunc(in.active, func(a *armed) bool {
		return kinds[a.Fault.Kind].events && a.mightSelect(&call)
	})
	in.mu.Unlock()
	if !concerned {
		return effect
	}
	var content *unstructured.Unstructured
	if raw, ok := obj.(*runtime.Unknown); ok {
		content = decodeObject(raw.Raw)
	} else {
		content = toUnstructured(obj)
	}
	if content == nil {
		return effect
	}
	call.Namespace, call.Name = content.GetNamespace(), content.GetName()
	faults := in.choose(ctx,
		&passage{call: call, exchange: work(nil), content: &Request{Call: call, Object: content}}, true)
	for _, f := range faults {
		effect.Lag += f.Delay
		effect.End = f.Kind != WatchLag
		if f.Kind == WatchExpired {
			effect.Err = expiredStatus(content.GetResourceVersion())
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(faults) > 0 && in.options.Record {
		in.record(&call, nil).Fault = namesOf(faults)
	}
	return effect
}

// relay is a watch whose events pass through the rules. It reads ahead, so
// that lag does not add up from one event to the next, and ends with the injector.
type relay struct {
	out     chan watch.Event
	stopped chan struct{}
	stop    func()
}

type pendingEvent struct {
	watch.Event
	due time.Time
}

func (in *Injector) relay(ctx context.Context, call Call, source watch.Interface) watch.Interface {
	select {
	case <-in.closed:
		return source
	default:
	}
	r := &relay{out: make(chan watch.Event), stopped: make(chan struct{})}
	r.stop = sync.OnceFunc(func() { close(r.stopped); source.Stop() })
	go func() {
		defer close(r.out)
		defer r.stop()
		var queue []pendingEvent
		for arrivals := source.ResultChan(); arrivals != nil || len(queue) > 0; {
			var out chan<- watch.Event
			var head watch.Event
			var ripe <-chan time.Time
			if len(queue) > 0 {
				if left := time.Until(queue[0].due); left > 0 {
					ripe = time.After(left)
				} else {
					out, head = r.out, queue[0].Event
				}
			}
			select {
			case event, open := <-arrivals:
				var effect EventFault
				if open && event.Type != watch.Bookmark && event.Type != watch.Error {
					effect = in.Event(ctx, call, event.Object)
				}
				if !open || effect.End {
					arrivals = nil
					if effect.Err == nil {
						continue
					}
					event = watch.Event{Type: watch.Error, Object: effect.Err}
				}
				queue = append(queue, pendingEvent{event, time.Now().Add(effect.Lag)})
			case out <- head:
				queue = queue[1:]
			case <-ripe:
			case <-r.stopped:
				return
			case <-in.closed:
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return r
}

func (r *relay) ResultChan() <-chan watch.Event { return r.out }
func (r *relay) Stop()                          { r.stop() }
