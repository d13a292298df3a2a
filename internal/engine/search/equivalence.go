package search

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A situation is all that decides what an entry of the sweep does. Of entries in the same situation, one is run.
// Situations are read off the base run, and take no account of what the controller keeps in memory.
type situation struct {
	move string
	// after counts the steps so far, and moment is a count of the events that matter to the move.
	after, moment int
	what          string
}

// An action is an offer of the base run, with its place in that run's history.
type action struct {
	*trace.Offer
	// state counts the changes of the cluster and the calls of outside systems before it, and effects its own.
	state, effects int
	// contested counts the earlier actions of its lane that touched something which another lane was about to change.
	contested int
	// forStep counts the earlier actions that the next step could affect, or that changed something.
	forStep int
	// spell counts the pauses before it, from 1.
	spell int
	// idle marks the start of a reconcile that changes nothing and calls nothing but its cache.
	idle bool
	// large is set in a large sweep, and stepsLeft counts the steps still to come.
	large     bool
	stepsLeft int
}

// pause is the least time for which the clock runs when nothing else can. A call takes less.
const pause = 5 * time.Millisecond

func describeActions(base *trace.Run, steps []story.Step) []action {
	offers := map[*trace.Entry]*trace.Offer{}
	for _, o := range base.Offers {
		offers[o.Entry] = o
	}
	calling := map[*trace.Pass]bool{}
	for _, e := range base.History {
		if o := offers[e]; o != nil && o.Class == trace.ClassCall {
			calling[e.Pass] = true
		}
	}
	placed := map[*trace.Offer]action{}
	state, forStep, spell := 0, 0, 1
	contested := map[string]int{}
	for i, e := range base.History {
		if i > 0 && e.At-base.History[i-1].At > pause {
			spell++
		}
		a := action{
			Offer: offers[e], spell: spell, state: state, effects: len(e.Changes),
			forStep: forStep, idle: e.Verb == trace.VerbReconcile && !calling[e.Pass],
		}
		if e.Verb == trace.VerbCall {
			a.effects++
		}
		if state += a.effects; a.Offer == nil {
			continue
		}
		a.contested = contested[a.Lane]
		placed[a.Offer] = a
		if a.Class != trace.ClassRead && a.Class != trace.ClassCall && a.Class != trace.ClassReconcile ||
			a.effects > 0 || changedByOthers(base.History[i:]) {
			contested[a.Lane]++
		}
		if a.effects > 0 ||
			e.Steps < len(steps) && (steps[e.Steps].Target.Kind == "" || steps[e.Steps].Target.Kind == e.Key.Kind) {
			forStep++
		}
	}
	all := make([]action, len(base.Offers))
	for i, o := range base.Offers {
		var ok bool
		if all[i], ok = placed[o]; !ok { // a rest, or an action that was never taken: it is like no other
			all[i] = action{Offer: o, state: -1 - i, contested: -1 - i, forStep: -1 - i}
		}
	}
	return all
}

// changedByOthers reports whether something else changes the kind of the first entry before the clock next runs, which
// is as long as a delay lasts.
func changedByOthers(history []*trace.Entry) bool {
	first := history[0]
	for i, e := range history[1:] {
		if e.At-history[i].At > pause || e.Verb == trace.VerbRest {
			return false
		}
		if (e.Pass == nil || e.Pass != first.Pass) &&
			slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Key.Kind == first.Key.Kind }) {
			return true
		}
	}
	return false
}

// inState is the situation of a move on this action, with the cluster as it is. An action that comes again
// with nothing changed in between, as in a poll, is in the same situation.
func (a action) inState(move string) situation {
	return situation{move, a.After, a.state, a.Name + a.line()}
}

// variant is the situation of a move that adds one thing to another move, such as a late reply to a lost one. The
// other move is tried at each moment. In a large sweep, what the addition does is taken to depend on the line and
// the kind of change alone.
func (a action) variant(move string) situation {
	s := a.inState(move)
	if a.large {
		s.moment = 0
	}
	return s
}

// waiting is the situation of a delay during which the clock runs. The timers that go off meanwhile do not depend on
// which of a key's idle reconciles is the first to be held back, in a large sweep.
func (a action) waiting() situation {
	if a.idle {
		return a.variant("long idle delay")
	}
	return a.inState("long delay")
}

// beforeTwoSteps is the situation of two early steps in a row.
func (a action) beforeTwoSteps() situation {
	if a.large && a.effects > 0 {
		return a.variant("two steps")
	} else if a.large {
		return situation{move: "two steps", after: a.After, what: a.Lane}
	}
	return a.beforeStep("two steps")
}

// atLine is the situation of a move that differs from a server error only in the error that the caller sees. What the
// code makes of that error depends on the line, with all its callers, and each moment is tried with the server error.
func (a action) atLine(move string) situation {
	if len(a.Entry.Callers) == 0 {
		return situation{move: move, after: a.After, what: a.Name}
	}
	return situation{
		move: move, moment: min(a.effects, 1), what: a.Entry.Verb + a.Entry.Key.Kind + a.Entry.Key.Cluster + a.line(),
	}
}

func (a action) line() string {
	if a.Entry == nil {
		return ""
	}
	return fmt.Sprint(a.Entry.Callers)
}

// crashed is the situation of a crash once the action has had that many effects.
// A process loses all but the state of the cluster.
func (a action) crashed(effects int) situation {
	process := a.Entry.Actor
	if a.Entry.Pass != nil { // the actor is a controller, and the name of its process follows if there are several
		process = strings.TrimPrefix(process, a.Entry.Pass.Controller)
	}
	return situation{"crash", a.After, a.state + effects, process}
}

// amongRivals is the situation of a delay. Holding an action back is like holding the next
// of its lane back, unless it changes something or touches what others are about to change.
func (a action) amongRivals() situation { return situation{"delay", a.After, a.contested, a.Lane} }

// beforeStep is the situation of an early step.
// It may as well come after an action that changes nothing and does not touch its kind.
func (a action) beforeStep(move string) situation { return situation{move, a.After, a.forStep, ""} }

// onWatch is the situation of a watch that closes.
// It resumes where it was, so each further place is a delay of the event there.
func (a action) onWatch(move string) situation {
	return situation{move: move, after: a.After, what: a.Lane}
}
