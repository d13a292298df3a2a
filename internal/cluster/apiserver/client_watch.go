package apiserver

import (
	"context"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Watch runs one goroutine until the watch is stopped, its context ends or the server closes.
func (c *direct) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	r, err := c.on(ctx, list, call{verb: "watch", key: client.ObjectKey{Namespace: options.Namespace}})
	if err != nil {
		return nil, err
	}
	w, err := c.server.watch(r, options.AsListOptions())
	if err := c.finish(r, err); err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	go func() {
		defer close(events)
		defer w.stop()
		for {
			e, err := c.nextEvent(w, list)
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				e = watch.Event{Type: watch.Error, Object: statusFor(err)}
			}
			select {
			case events <- e:
				if err == nil {
					continue
				}
			case <-w.stopped:
			case <-ctx.Done():
			case <-c.server.closed:
			}
			return
		}
	}()
	return channelWatch{events, w}, nil
}

func (c *direct) nextEvent(w *stream, list client.ObjectList) (watch.Event, error) {
	next, err := w.next()
	if err != nil {
		return watch.Event{}, err
	}
	obj, err := c.newItem(w.request, list)
	if err != nil {
		return watch.Event{}, err
	}
	return watch.Event{Type: next.kind, Object: obj}, c.deliver(w.request, next.record, obj)
}

type channelWatch struct {
	events chan watch.Event
	stream *stream
}

func (w channelWatch) ResultChan() <-chan watch.Event { return w.events }
func (w channelWatch) Stop()                          { w.stream.stop() }
