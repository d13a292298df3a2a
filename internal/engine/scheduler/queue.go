package scheduler

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A queue stands in for a controller's work queue. It keeps the order, priorities,
// timers and rate limiter of the stock queue that the controller asked for, but has no goroutines or timers, and hands
// out an item only when the scheduler says so.
type queue struct {
	*passLog
	hooks.QueueChoice
	// feed is the way through the user's own queue, if there is one.
	feed feed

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
	recent map[reconcile.Request]bool
}

type item struct {
	request  reconcile.Request
	priority int
	// readyAt is zero once the item is ready.
	readyAt time.Time
	// kept is a timer that a classic queue keeps running while the item is ready.
	kept time.Time
	// turn and place order the items of one priority.
	turn  int
	place placeInTurn
	// polled is set if only a timer asked for the item.
	polled bool
	entry  *trace.Entry
}

type pollCount struct{ epoch, n int }

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*queue)(nil)

func newQueue(log *passLog) *queue {
	q := &queue{
		passLog: log, handout: make(chan *item, 1), closed: make(chan struct{}),
		items: map[reconcile.Request]*item{}, busy: map[reconcile.Request]*item{},
		polls: map[reconcile.Request]pollCount{}, recent: map[reconcile.Request]bool{},
	}
	q.shutDown = sync.OnceFunc(func() {
		if close(q.closed); q.Own != nil {
			q.Own.ShutDown()
		}
	})
	return q
}

// become makes the queue follow the rules of the one that the controller asked for.
func (q *queue) become(choice hooks.QueueChoice) hooks.Queue {
	q.instance.run.locked(func() { q.QueueChoice = choice })
	return q
}

func (q *queue) AddWithOpts(o priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		place := q.instance.placeOf(request)
		if q.Own != nil {
			q.instance.run.locked(func() { q.buffer(addition{request, o, place}) })
			continue
		}
		after := o.After
		if o.RateLimited {
			if limited := q.Limiter.When(request); after == 0 || limited < after || q.Classic {
				after = limited
			}
		}
		q.instance.run.locked(func() { q.add(request, after, ptr.Deref(o.Priority, 0), place) })
	}
}

func (q *queue) add(request reconcile.Request, after time.Duration, priority int, place placeInTurn) {
	r, at := q.instance.run, time.Now().Add(after)
	if q.Classic {
		priority = 0
	}
	it, known := q.items[request]
	if !known {
		it = &item{request: request, priority: priority, turn: r.agenda.turn, place: place}
		q.items[request] = it
	}
	if priority > it.priority {
		it.priority, it.turn = priority, r.agenda.turn
	}
	if it.turn == r.agenda.turn && place.compare(it.place) < 0 { // whichever of two handlers was quicker
		it.place = place
	}
	switch waiting := !it.readyAt.IsZero(); {
	case after <= 0 && waiting && q.Classic:
		it.kept, it.readyAt, it.polled, it.turn = it.readyAt, time.Time{}, false, r.agenda.turn
	case after <= 0:
		it.readyAt, it.polled = time.Time{}, false
	case !known || at.Before(it.readyAt):
		it.readyAt = at
	case !waiting && q.Classic && (it.kept.IsZero() || at.Before(it.kept)):
		it.kept = at
	}
	if !q.instance.dead.Load() {
		r.signal()
	}
}

// repeat queues the recent requests again, as a duplicate event would, or all of them, as a resync would.
func (q *queue) repeat(all bool) {
	for request, recent := range q.recent {
		place := placeInTurn{tie: q.instance.run.draw(request.String())}
		switch {
		case !recent && !all:
		case q.Own != nil:
			q.buffer(addition{request: request, place: place})
		default:
			q.add(request, 0, 0, place)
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
			cmp.Or(cmp.Compare(first.priority, it.priority),
				cmp.Compare(it.turn, first.turn), it.place.compare(first.place)) < 0) {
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
	if delete(q.items, it.request); it.kept.After(time.Now()) {
		q.items[it.request] = &item{request: it.request, readyAt: it.kept, place: it.place}
	}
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
	r := q.instance.run
	r.locked(func() {
		delete(q.busy, request)
		if it := q.items[request]; it != nil && q.Classic { // it joins the line only now
			it.turn = r.agenda.turn
		}
	})
	if q.Own != nil {
		q.Own.Done(request)
	}
}

func (q *queue) Len() (n int) {
	if q.Own != nil {
		n = q.Own.Len()
	}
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

// retries counts the failures of requests.
func (q *queue) retries() interface {
	Forget(reconcile.Request)
	NumRequeues(reconcile.Request) int
} {
	if q.Own != nil {
		return q.Own
	}
	return q.Limiter
}

func (q *queue) Forget(request reconcile.Request)          { q.retries().Forget(request) }
func (q *queue) NumRequeues(request reconcile.Request) int { return q.retries().NumRequeues(request) }
func (q *queue) ShutDown()                                 { q.shutDown() }
func (q *queue) ShutDownWithDrain()                        { q.shutDown() }
