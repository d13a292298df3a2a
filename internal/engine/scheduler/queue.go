package scheduler

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A queue stands in for a controller's work queue. It keeps the stock queue's
// order, priorities and rate limiter, but has no goroutines or timers, and hands
// out an item only when the scheduler says so.
type queue struct {
	instance *instance
	name     string
	limiter  workqueue.TypedRateLimiter[reconcile.Request]

	items map[reconcile.Request]*item
	// busy holds the items being reconciled.
	busy map[reconcile.Request]*item
	// idle counts the workers that wait for an item.
	idle     int
	handout  chan *item
	closed   chan struct{}
	shutDown func()

	// polls counts each request's timed passes since the last change.
	polls map[reconcile.Request]pollCount
	// recent holds each request so far, with true for those reconciled since the last user step.
	recent  map[reconcile.Request]bool
	failing map[reconcile.Request]*trace.Pass
}

type item struct {
	request  reconcile.Request
	priority int
	// readyAt is zero once the item is ready.
	readyAt time.Time
	// turn and tie order the items of one priority: by turn, and within a turn by the seed.
	turn int
	tie  uint64
	// polled is set if only a timer asked for the item.
	polled bool
	entry  *trace.Entry
}

type pollCount struct{ epoch, n int }

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*queue)(nil)

func newOwnedQueue(in *instance, name string) *queue {
	q := &queue{
		instance: in, name: name, handout: make(chan *item, 1), closed: make(chan struct{}),
		items: map[reconcile.Request]*item{}, busy: map[reconcile.Request]*item{},
		polls: map[reconcile.Request]pollCount{}, recent: map[reconcile.Request]bool{},
		failing: map[reconcile.Request]*trace.Pass{},
	}
	q.shutDown = sync.OnceFunc(func() { close(q.closed) })
	return q
}

func (q *queue) AddWithOpts(o priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		after := o.After
		if o.RateLimited {
			if limited := q.limiter.When(request); after == 0 || limited < after {
				after = limited
			}
		}
		q.instance.run.locked(func() { q.add(request, after, ptr.Deref(o.Priority, 0)) })
	}
}

func (q *queue) add(request reconcile.Request, after time.Duration, priority int) {
	r, now := q.instance.run, time.Now()
	it, known := q.items[request]
	if !known {
		it = &item{request: request, priority: priority, turn: r.agenda.turn, tie: r.draw(request.String())}
		q.items[request] = it
	}
	if priority > it.priority {
		it.priority, it.turn = priority, r.agenda.turn
	}
	switch at := now.Add(after); {
	case after <= 0:
		it.readyAt, it.polled = time.Time{}, false
	case !known || at.Before(it.readyAt):
		it.readyAt = at
	}
	if !q.instance.dead.Load() {
		r.signal()
	}
}

// repeat queues the recent requests again, as a duplicate event would, or all of them, as a resync would.
func (q *queue) repeat(all bool) {
	for request, recent := range q.recent {
		if recent || all {
			q.add(request, 0, 0)
		}
	}
}

func (q *queue) idlePolls(request reconcile.Request) int {
	if count := q.polls[request]; count.epoch == q.instance.run.clock.epoch {
		return count.n
	}
	return 0
}

// due returns when a waiting item becomes ready, and whether it is put off until
// the deadline: a request that keeps polling to no effect gets one last poll there.
func (q *queue) due(it *item) (at time.Time, putOff bool) {
	r := q.instance.run
	if q.idlePolls(it.request) >= r.req.Patience && it.readyAt.Before(r.clock.deadline) {
		r.recorder.hurry()
		return r.clock.deadline, true
	}
	return it.readyAt, false
}

// appendPolls adds the moments before the deadline at which waiting items become ready.
func (q *queue) appendPolls(moments []time.Time) []time.Time {
	r := q.instance.run
	for _, it := range q.items {
		if at, putOff := q.due(it); !putOff && at.After(time.Now()) && !at.After(r.clock.deadline) {
			moments = append(moments, at)
		}
	}
	return moments
}

// head returns the item that a free worker would get now.
func (q *queue) head() *item {
	r, now := q.instance.run, time.Now()
	var first *item
	for _, it := range q.items {
		if !it.readyAt.IsZero() {
			if at, _ := q.due(it); at.After(now) || at.After(r.clock.deadline) {
				continue
			}
			it.readyAt, it.polled, it.turn = time.Time{}, true, r.agenda.turn
		}
		if q.busy[it.request] == nil && (first == nil ||
			cmp.Or(cmp.Compare(first.priority, it.priority), cmp.Compare(it.turn, first.turn), cmp.Compare(it.tie, first.tie)) < 0) {
			first = it
		}
	}
	if q.idle == 0 {
		return nil
	}
	return first
}

// hand gives it to a waiting worker.
func (q *queue) hand(it *item) {
	r := q.instance.run
	delete(q.items, it.request)
	q.busy[it.request], q.recent[it.request] = it, true
	if it.polled {
		q.polls[it.request] = pollCount{r.clock.epoch, q.idlePolls(it.request) + 1}
		r.clock.spin = 0
	}
	q.idle--
	q.handout <- it
}

func (q *queue) GetWithPriority() (reconcile.Request, int, bool) {
	r := q.instance.run
	r.locked(func() {
		if q.idle++; !q.instance.dead.Load() {
			r.signal()
		}
	})
	select {
	case it := <-q.handout:
		return it.request, it.priority, false
	case <-q.closed:
		r.locked(func() { q.idle-- })
		return reconcile.Request{}, 0, true
	}
}

func (q *queue) Get() (reconcile.Request, bool) {
	request, _, shutdown := q.GetWithPriority()
	return request, shutdown
}

func (q *queue) Done(request reconcile.Request) {
	q.instance.run.locked(func() { delete(q.busy, request) })
}

func (q *queue) Len() (n int) {
	q.instance.run.locked(func() {
		for _, it := range q.items {
			if it.readyAt.IsZero() {
				n++
			}
		}
	})
	return n
}

func (q *queue) ShuttingDown() bool {
	select {
	case <-q.closed:
		return true
	default:
		return false
	}
}

func (q *queue) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q *queue) AddAfter(request reconcile.Request, d time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: d}, request)
}

func (q *queue) AddRateLimited(request reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, request)
}

func (q *queue) Forget(request reconcile.Request)          { q.limiter.Forget(request) }
func (q *queue) NumRequeues(request reconcile.Request) int { return q.limiter.NumRequeues(request) }
func (q *queue) ShutDown()                                 { q.shutDown() }
func (q *queue) ShutDownWithDrain()                        { q.shutDown() }
