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

	notBefore  time.Time
	held       bool // by the scenario
	wasHeld    bool
	urgent     bool
	keepsOrder bool // a late write that lands before the next write to its object
	braked     bool
	born       int // the turn on which it appeared
	lingered   int // the turn on which a real-clock run last put it off
	serial     int // 0 until it is named
	offered    bool
	delay      int  // 1 + the index of its delay among the choices
	due        bool // it may be delayed no longer
}

// A standingID identifies an action that no goroutine waits for, such as a task of the collector.
type standingID struct {
	instance *instance
	tie      string
}

// The agenda holds the possible actions.
type agenda struct {
	*common
	clock    *clock
	fleet    *fleet
	scripted *scripted
	user     *user
	world    *world

	actions  []*action
	standing map[standingID]*action
	// counts holds how many actions of each name have appeared since the last user step.
	counts map[string]int
	turn   int
	serial int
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

func (ag *agenda) propose(a *action) {
	ag.actions = append(ag.actions, a)
	ag.signal()
}

func (ag *agenda) withdraw(a *action) bool {
	i := slices.Index(ag.actions, a)
	if i >= 0 {
		ag.actions = slices.Delete(ag.actions, i, i+1)
	}
	return i >= 0
}

// park blocks the caller until the scheduler takes a, and returns the fault that it chose.
// It fails if ctx ends or the instance dies first.
func (ag *agenda) park(ctx context.Context, a *action) (trace.Move, error) {
	verdict := make(chan trace.Move, 1)
	a.take = func(m trace.Move) { verdict <- m }
	a.drop = func() { close(verdict) }
	ag.mu.Lock()
	if a.instance.dead.Load() {
		ag.mu.Unlock()
		return "", a.instance.refuse()
	}
	a.held = ag.scripted.holds(a.call)
	ag.propose(a)
	ag.mu.Unlock()

	var move trace.Move
	var taken bool
	select {
	case move, taken = <-verdict:
	case <-ctx.Done():
		// A shutdown ends many contexts at once. Their calls fail one by one, so that the order is the same each time.
		var withdrawn, inTurn bool
		ag.locked(func() {
			if inTurn = a.instance.stopping() && a.entry.Role == trace.Controller &&
				a.offer.Class != trace.ClassLease; inTurn {
				a.faults, a.entry.Failure = nil, ctx.Err().Error()
			} else {
				withdrawn = ag.withdraw(a)
			}
		})
		if !withdrawn {
			move, taken = <-verdict
		}
		if withdrawn || inTurn && taken {
			return "", ctx.Err()
		}
	}
	if !taken {
		return "", errCrashed
	}
	return move, nil
}

// arrange brings the agenda up to date, names the new actions and sorts all into the natural order.
func (ag *agenda) arrange() {
	current := map[standingID]bool{}
	stand := func(id standingID, build func() *action) {
		current[id] = true
		if ag.standing[id] == nil {
			a := build()
			a.instance, a.tie = id.instance, id.tie
			ag.standing[id] = a
			ag.actions = append(ag.actions, a)
		}
	}
	ag.standStarts(stand)
	ag.standReconciles(stand)
	ag.standTasks(stand)
	for id, a := range ag.standing {
		if !current[id] {
			delete(ag.standing, id)
			ag.withdraw(a)
		}
	}

	// Goroutines reach their gates in any order, so arrivals are sorted before they are numbered.
	if i := slices.IndexFunc(ag.actions, func(a *action) bool { return a.serial == 0 }); i >= 0 {
		arrivals := ag.actions[i:]
		slices.SortFunc(arrivals, func(a, b *action) int {
			return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.offer.Name, b.offer.Name), cmp.Compare(a.tie, b.tie))
		})
		for _, a := range arrivals {
			ag.name(a)
			ag.clock.brake(a)
		}
	}
	ag.clock.unbrake()
	slices.SortFunc(ag.actions, func(a, b *action) int {
		return cmp.Or(cmp.Compare(ag.urgency(a), ag.urgency(b)),
			cmp.Compare(a.rank, b.rank), cmp.Compare(a.serial, b.serial))
	})
}

func (ag *agenda) name(a *action) {
	ag.serial++
	a.serial, a.born = ag.serial, ag.turn
	a.offer.After, a.offer.Skip = ag.user.next, ag.counts[a.offer.Name]
	ag.counts[a.offer.Name]++
}

func (ag *agenda) urgency(a *action) trace.Class {
	// A controller that recreates what the collector deletes is in a race that the collector wins sooner or later.
	if a.urgent || ag.turn-a.born > maxAge || ag.world.writes.total > maxHeadStart && a.offer.Lane == "collector" {
		return trace.ClassLease
	}
	return a.offer.Class
}
