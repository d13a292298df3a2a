package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// An action is something that could happen next.
type action struct {
	offer trace.Offer
	// entry becomes a line of the history when the action is taken.
	entry *trace.Entry
	// call is what the scenario's holds are matched against.
	call inject.Call
	// instance is the process whose crash would end the action.
	instance *instance
	// rank orders the actions of a class, and tie those that appear together.
	rank uint64
	tie  string
	// faults are the moves that take applies. The general ones are added to each offer.
	faults []trace.Move
	// take makes the action happen. The move is "" or one of faults.
	take func(trace.Move)
	// drop, if set, is called when the instance dies first.
	drop func()

	notBefore time.Time
	held      bool // by the scenario
	wasHeld   bool
	urgent    bool
	braked    bool
	born      int // the turn on which it appeared
	lingered  int // the turn on which a real-clock run last put it off
	serial    int // 0 until it is named
	offered   bool
	delay     int  // 1 + the index of its delay among the choices
	due       bool // it may be delayed no longer
}

// A standingID identifies an action that no goroutine waits for, such as a task of the collector.
type standingID struct {
	instance *instance
	tie      string
}

// The agenda holds the possible actions.
type agenda struct {
	actions  []*action
	standing map[standingID]*action
	// counts holds how many actions of each name have appeared since the last user step.
	counts map[string]int
	// choices counts the strategy's choices since the last user step.
	choices int
	turn    int
	serial  int
}

const (
	// maxPassed bounds a delay, which could otherwise keep a loop alive that the held action would end.
	maxPassed = 64
	// maxChoices is how many choices may follow a user step. Then faults stop, and the system must recover.
	maxChoices = 48
	// maxHeadStart is the number of changes after a step from which the collector goes first.
	maxHeadStart = 24
	// maxAge is the number of turns after which an action goes first whatever its class.
	maxAge = 256
)

func (r *run) propose(a *action) {
	r.actions = append(r.actions, a)
	r.signal()
}

func (r *run) withdraw(a *action) bool {
	i := slices.Index(r.actions, a)
	if i >= 0 {
		r.actions = slices.Delete(r.actions, i, i+1)
	}
	return i >= 0
}

// park blocks the caller until the scheduler takes a, and returns the fault that it chose.
// It fails if ctx ends or the instance dies first.
func (r *run) park(ctx context.Context, a *action) (trace.Move, error) {
	verdict := make(chan trace.Move, 1)
	a.take = func(m trace.Move) { verdict <- m }
	a.drop = func() { close(verdict) }
	r.mu.Lock()
	if a.instance.dead.Load() {
		r.mu.Unlock()
		return "", a.instance.refuse()
	}
	a.held = r.holds(a.call)
	r.propose(a)
	r.mu.Unlock()

	var move trace.Move
	var taken bool
	select {
	case move, taken = <-verdict:
	case <-ctx.Done():
		var withdrawn bool
		r.locked(func() { withdrawn = r.withdraw(a) })
		if withdrawn {
			return "", ctx.Err()
		}
		move, taken = <-verdict
	}
	if !taken {
		return "", errCrashed
	}
	return move, nil
}

// arrange brings the agenda up to date, names the new actions and sorts all into the natural order.
func (r *run) arrange() {
	current := map[standingID]bool{}
	stand := func(id standingID, build func() *action) {
		current[id] = true
		if r.standing[id] == nil {
			a := build()
			a.instance, a.tie = id.instance, id.tie
			r.standing[id] = a
			r.actions = append(r.actions, a)
		}
	}
	r.standStarts(stand)
	r.standReconciles(stand)
	r.standTasks(stand)
	for id, a := range r.standing {
		if !current[id] {
			delete(r.standing, id)
			r.withdraw(a)
		}
	}

	// Goroutines reach their gates in any order, so arrivals are sorted before they are numbered.
	if i := slices.IndexFunc(r.actions, func(a *action) bool { return a.serial == 0 }); i >= 0 {
		arrivals := r.actions[i:]
		slices.SortFunc(arrivals, func(a, b *action) int {
			return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.offer.Name, b.offer.Name), cmp.Compare(a.tie, b.tie))
		})
		for _, a := range arrivals {
			r.name(a)
			r.brake(a)
		}
	}
	slices.SortFunc(r.actions, func(a, b *action) int {
		return cmp.Or(cmp.Compare(r.urgency(a), r.urgency(b)), cmp.Compare(a.rank, b.rank), cmp.Compare(a.serial, b.serial))
	})
}

func (r *run) name(a *action) {
	r.serial++
	a.serial, a.born = r.serial, r.turn
	a.offer.After, a.offer.Skip = r.next, r.counts[a.offer.Name]
	r.counts[a.offer.Name]++
}

func (r *run) urgency(a *action) trace.Class {
	// A controller that recreates what the collector deletes is in a race that the collector wins sooner or later.
	if a.urgent || r.turn-a.born > maxAge || r.writes.total > maxHeadStart && a.offer.Lane == "collector" {
		return trace.ClassLease
	}
	return a.offer.Class
}

// label renders a key for an action's name, without what differs from run to run.
func (r *run) label(k trace.Key) string {
	k.Namespace, k.Name = r.steady(k.Namespace), r.steady(k.Name)
	return k.String()
}

func (r *run) steady(name string) string {
	if name == r.cluster.namespace {
		return "default"
	}
	if name == "" || r.req.Stable != nil && r.req.Stable(name) {
		return name
	}
	return "*"
}
