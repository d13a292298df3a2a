package scheduler

import (
	"cmp"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A placeInTurn orders the requests that are queued in one turn. Handlers run side by side, so the seed
// orders their calls. What one call adds stays in its order.
type placeInTurn struct {
	tie   uint64
	index int
}

func (p placeInTurn) compare(o placeInTurn) int {
	return cmp.Or(cmp.Compare(p.tie, o.tie), cmp.Compare(p.index, o.index))
}

// A handlerCall is one call of an event handler that is under way.
type handlerCall struct {
	// first is the place of the first request that it queued, and added how many it has.
	first placeInTurn
	added int
}

// handling holds the calls of an instance's event handlers, by goroutine, and the events whose handlers are late.
type handling struct {
	mu    sync.Mutex
	calls map[uint64]*handlerCall
	// late holds a channel for each late event, by the resourceVersion of its object.
	// It is closed when the handlers may run.
	late map[string]chan struct{}
}

// placeOf returns the place of a request that the calling goroutine queues.
func (in *instance) placeOf(request reconcile.Request) placeInTurn {
	h, own := &in.handling, placeInTurn{tie: in.run.draw(request.String())}
	h.mu.Lock()
	defer h.mu.Unlock()
	var call *handlerCall
	for _, call = range h.calls { // asking which goroutine this is would be slow
		break
	}
	if len(h.calls) > 1 {
		call = h.calls[bubble.GoroutineID()]
	}
	switch {
	case call == nil, call.added > 0 && hooks.EnqueuesInMapOrder():
		return own
	case call.added == 0:
		call.first = own
	}
	call.added++
	return placeInTurn{call.first.tie, call.added - 1}
}

// holdHandlers lets an event reach the cache's store, and keeps its handlers waiting until all else has had its turn.
func (in *instance) holdHandlers(event *action, version string) {
	if in.dead.Load() {
		return
	}
	release := make(chan struct{})
	in.handling.mu.Lock()
	in.handling.late[version] = release
	in.handling.mu.Unlock()
	e := &trace.Entry{Role: trace.Cache, Actor: in.name, Verb: trace.VerbHandle, Key: event.entry.Key}
	in.run.agenda.propose(&action{
		offer: trace.Offer{
			Point: trace.Point{Name: "handlers of " + event.offer.Name}, Class: trace.ClassHeld, Lane: event.offer.Lane,
		},
		instance: in, entry: e, take: func(trace.Move) { close(release) }, drop: func() { close(release) },
	})
}

// A gatedHandler stands between an informer and one of its event handlers.
type gatedHandler struct {
	next     toolscache.ResourceEventHandler
	instance *instance
	// goroutine returns the number of the one goroutine that calls the handler.
	goroutine func() uint64
}

func (in *instance) gateHandler(next toolscache.ResourceEventHandler) gatedHandler {
	return gatedHandler{next, in, sync.OnceValue(bubble.GoroutineID)}
}

func (g gatedHandler) OnAdd(obj any, initial bool) {
	g.call(obj, func() { g.next.OnAdd(obj, initial) })
}
func (g gatedHandler) OnUpdate(old, obj any) { g.call(obj, func() { g.next.OnUpdate(old, obj) }) }
func (g gatedHandler) OnDelete(obj any)      { g.call(obj, func() { g.next.OnDelete(obj) }) }

func (g gatedHandler) call(item any, handle func()) {
	in, h, goroutine := g.instance, &g.instance.handling, g.goroutine()
	var release chan struct{}
	h.mu.Lock()
	if obj, ok := item.(client.Object); ok {
		release = h.late[obj.GetResourceVersion()]
	}
	h.calls[goroutine] = &handlerCall{}
	h.mu.Unlock()
	defer func() {
		if value := recover(); value != nil {
			err := &panicError{value: value, callers: callsite.Callers()}
			in.run.locked(func() { in.panicked(in.run.recorder.last().Key, err) })
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.calls, goroutine)
	}()
	if release != nil {
		<-release
	}
	if !in.dead.Load() {
		handle()
	}
}

func (c copyingInformer) AddEventHandler(
	h toolscache.ResourceEventHandler,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return c.SharedIndexInformer.AddEventHandler(c.instance.gateHandler(h))
}

func (c copyingInformer) AddEventHandlerWithResyncPeriod(
	h toolscache.ResourceEventHandler, period time.Duration,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return c.SharedIndexInformer.AddEventHandlerWithResyncPeriod(c.instance.gateHandler(h), period)
}

func (c copyingInformer) AddEventHandlerWithOptions(
	h toolscache.ResourceEventHandler, o toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	return c.SharedIndexInformer.AddEventHandlerWithOptions(c.instance.gateHandler(h), o)
}
