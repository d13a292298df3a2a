package scheduler

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
)

// A feed leads requests through a queue that the user's NewQueue made, which alone decides their order and timing.
// Goroutines add to it in any order, so what they add in one turn is sorted first. What comes out is scheduled as usual.
type feed struct {
	additions []addition
	// wanted holds the requests that something other than a timer has asked for.
	wanted map[reconcile.Request]bool
	// pulling is set while a goroutine waits for the queue's next request.
	pulling bool
}

type addition struct {
	request reconcile.Request
	options priorityqueue.AddOpts
	place   placeInTurn
}

func (q *queue) buffer(a addition) {
	q.feed.additions = append(q.feed.additions, a)
	if !q.instance.dead.Load() {
		q.instance.run.signal()
	}
}

// tend gives the user's queue what has been added, or asks it for a request if a worker is free.
// It reports whether it did either.
func (q *queue) tend() bool {
	r, f := q.instance.run, &q.feed
	switch {
	case q.Own == nil || q.ShuttingDown():
		return false
	case len(f.additions) > 0:
		slices.SortStableFunc(f.additions, func(a, b addition) int { return a.place.compare(b.place) })
		additions := slices.DeleteFunc(f.additions, f.repeated())
		f.additions = nil
		go func() {
			for _, a := range additions {
				a.to(q.Own)
			}
		}()
	case !f.pulling && q.idle > len(q.items):
		f.pulling = true
		go q.pull(r)
	default:
		return false
	}
	return true
}

// repeated returns a test for the additions that ask at once for a request that an earlier one has asked for.
func (f *feed) repeated() func(addition) bool {
	asked := map[reconcile.Request]bool{}
	if f.wanted == nil {
		f.wanted = map[reconcile.Request]bool{}
	}
	return func(a addition) bool {
		if a.options.After > 0 || a.options.RateLimited {
			return false
		}
		again := asked[a.request]
		asked[a.request], f.wanted[a.request] = true, true
		return again
	}
}

func (a addition) to(own hooks.Queue) {
	switch prioritised, ok := own.(priorityqueue.PriorityQueue[reconcile.Request]); {
	case ok:
		prioritised.AddWithOpts(a.options, a.request)
	case a.options.RateLimited:
		own.AddRateLimited(a.request)
	case a.options.After > 0:
		own.AddAfter(a.request, a.options.After)
	default:
		own.Add(a.request)
	}
}

func (q *queue) pull(r *run) {
	it := &item{}
	var closed bool
	if prioritised, ok := q.Own.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
		it.request, it.priority, closed = prioritised.GetWithPriority()
	} else {
		it.request, closed = q.Own.Get()
	}
	if closed {
		return
	}
	r.locked(func() {
		it.turn, it.place, it.polled = r.agenda.turn, placeInTurn{index: len(q.items)}, !q.feed.wanted[it.request]
		delete(q.feed.wanted, it.request)
		if q.items[it.request], q.feed.pulling = it, false; it.polled {
			r.clock.background++
		}
		r.signal()
	})
}
