package search

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// endless is the number of mixes in a search that only its duration ends.
const endless = 1 << 30

// A queue hands out a search's tasks to several processes, and gives their reports back in the order of the tasks.
type queue struct {
	// saved come first, in every shard. The shards share out the planned tasks, and the mixes after them.
	saved, planned []Task
	mixes          int
	seed           uint64

	mu               sync.Mutex
	position, stride int
	closed           bool
	// open holds the tasks that were handed out and not yet collected, and returned those that a worker failed to do.
	open     []*handout
	returned []Task
}

type handout struct {
	task   Task
	report *Report
}

func (q *queue) next() (t Task, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return t, false
	case len(q.returned) > 0:
		t, q.returned = q.returned[0], q.returned[1:]
		return t, true
	case len(q.saved) > 0:
		t, q.saved = q.saved[0], q.saved[1:]
	case q.position >= len(q.planned)+q.mixes:
		return t, false
	default:
		if t.Mix = trace.Mix(q.seed, uint64(q.position-len(q.planned))); q.position < len(q.planned) {
			t = q.planned[q.position]
		}
		t.Number, q.position = firstRuns+q.position+1, q.position+q.stride
	}
	q.open = append(q.open, &handout{task: t})
	return t, true
}

// length is the number of tasks that have not been handed out.
func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return min(max(len(q.planned)+q.mixes-q.position+q.stride-1, 0)/q.stride, 1<<20)
}

func (q *queue) finish(t Task, r Report) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open[slices.IndexFunc(q.open,
		func(h *handout) bool { return h.task.Number == t.Number && h.task.saved == t.saved })].report = &r
}

// finished yields the reports that no earlier task keeps waiting. Once the queue is closed, it yields all.
func (q *queue) finished() iter.Seq2[Task, Report] {
	return func(yield func(Task, Report) bool) {
		for {
			q.mu.Lock()
			if len(q.open) == 0 || q.open[0].report == nil && !q.closed {
				q.mu.Unlock()
				return
			}
			h := q.open[0]
			q.open = q.open[1:]
			q.mu.Unlock()
			if h.report != nil && !yield(h.task, *h.report) {
				return
			}
		}
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// serve gives a worker tasks until there are none, or it fails. Its last task then goes back for another process to do.
func (q *queue) serve(ctx context.Context, w Worker) {
	for ctx.Err() == nil {
		t, ok := q.next()
		if !ok {
			return
		}
		r, err := w.Do(t)
		if err != nil || r.Err != "" { // this process must see for itself what stops the search
			q.mu.Lock()
			q.returned = append(q.returned, t)
			q.mu.Unlock()
			return
		}
		q.finish(t, r)
	}
}

// left says which tasks were never handed out, or "" if there are none.
func (q *queue) left() string {
	var restarts, singles, stories, mixes int
	for i := q.position; i < len(q.planned); i += q.stride {
		if t := q.planned[i]; t.Plan.Story != nil || t.Fault != nil {
			stories++
		} else if singles += t.Covers; t.Covers == 0 {
			restarts++
		}
	}
	if q.mixes != endless {
		mixes = min(q.length(), q.mixes/q.stride)
	}
	if restarts+singles+stories+mixes == 0 {
		return ""
	}
	return fmt.Sprintf("%d restarts, %d single faults and early steps, %d derived stories and %d mixes",
		restarts, singles, stories, mixes)
}
