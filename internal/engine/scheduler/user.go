package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// The user takes the scenario's steps.
type user struct {
	*common
	agenda   *agenda
	chooser  *chooser
	clock    *clock
	fleet    *fleet
	recorder *recorder
	run      *run
	world    *world

	steps []story.Step
	// next is the index of the next step, and so the number taken.
	next      int
	stepping  bool
	stepBegan time.Time
	// unsettled is set from a disturbance until the next rest.
	unsettled bool
	// racing is set if the last step came before the ones before it were at rest.
	racing bool
	// frozen is set while the controllers do nothing but serve the webhooks that the steps need.
	frozen bool
	// waitsFor caches the next step's readiness, as of askedAt.
	waitsFor error
	askedAt  [2]int
}

var (
	errNeverReturns = errors.New("never returns")
	errNoWebhook    = errors.New("no controller is up to serve the webhooks")
)

func wrap(what string, err error) error { return fmt.Errorf("%s: %w", what, err) }

func (u *user) stepError(err error) error {
	s := u.steps[u.next-1]
	return fmt.Errorf("step %d (%s): %w", u.next, strings.TrimSuffix(s.Name+", "+s.Site, ", "), err)
}

// ready returns nil if the next step is possible now, and otherwise what it waits for.
func (u *user) ready() error {
	s := u.steps[u.next]
	if u.world.hasWebhooks() && !u.fleet.servesWebhooks() {
		return errNoWebhook
	}
	if now := [2]int{u.next + 1, len(u.world.timeline)}; u.askedAt != now ||
		u.waitsFor != nil && u.cluster.changesUnseen() {
		u.askedAt, u.waitsFor = now, nil
		if s.Ready != nil {
			u.waitsFor = u.consult(func() error { return s.Ready(u.ctx, env{u.run}) })
		}
	}
	return u.waitsFor
}

func (u *user) mayStep() bool { return u.next < len(u.steps) && !u.stepping && !u.recorder.probing }

// mayRace reports whether the strategy may take the next step now. A write that is
// still on its way to the store lands first, since it has seconds at most.
func (u *user) mayRace() bool {
	return u.mayStep() && u.steps[u.next].Timing == story.Races &&
		!u.agenda.awaitsLateWrite() && u.ready() == nil
}

// mustStep reports whether the next step is due now, without a rest before it.
func (u *user) mustStep() bool {
	if !u.mayStep() || !u.unsettled || u.agenda.awaitsLateWrite() {
		return false
	}
	if u.req.Stopped != nil {
		return u.stopped(u.next) && !u.agenda.pending(trace.ClassBuiltin) && u.ready() == nil
	}
	if u.steps[u.next].Joined && u.req.Plan.Seed%2 == 0 && !u.req.Reference {
		return false // half the runs leave it to the strategy how far apart concurrent steps land
	}
	return story.Eager(u.steps, u.next) && u.ready() == nil
}

func (ag *agenda) pending(class trace.Class) bool {
	return slices.ContainsFunc(ag.actions, func(a *action) bool { return a.offer.Class == class })
}

// stopped reports whether the controllers are to miss the state before step i.
func (u *user) stopped(i int) bool { return slices.Contains(u.req.Stopped, i) }

// keptDown reports whether they are missing one now. They must go on if the step waits for them.
func (u *user) keptDown() bool { return u.stopped(u.next) && (u.stepping || u.ready() == nil) }

// thaw restarts the frozen controllers once the steps that they were to miss have been taken.
func (u *user) thaw() {
	if u.frozen && !u.stepping && !u.keptDown() {
		u.frozen = false
		for in := range u.fleet.instances() {
			u.fleet.crash(in, "", "is restarted")
		}
	}
}

// blocked reports whether a must wait, however long: for the scenario to heal, or for a thaw.
func (u *user) blocked(a *action) bool {
	if a.held || !u.frozen || a.instance == nil {
		return a.held
	}
	class := a.offer.Class
	return class == trace.ClassEvent || class == trace.ClassReconcile ||
		class != trace.ClassLease && u.fleet.hooksRunning == 0
}

// stepAtRest takes the next step when nothing is left that could make it possible.
func (u *user) stepAtRest() {
	s := u.steps[u.next]
	err := u.ready()
	switch {
	case err == nil:
		u.step("")
	case s.Timing == story.Awaits && !u.req.Reference:
		u.step("") // a fault may skip a passing state, and what follows is still judged
	case s.Timing == story.Awaits:
		u.recorder.violate(trace.Expect, s.Target, "%s (%s) never holds: %v", s.Name, s.Site, err)
	default:
		// An object that never goes is the controller's fault, and the run has reached its last rest.
		for key, obj := range u.world.live {
			if key.Kind == s.Target.Kind && key.Name == s.Target.Name &&
				key.Cluster == s.Cluster && obj.GetDeletionTimestamp() != nil {
				u.recorder.rec.Rests[len(u.recorder.rec.Rests)-1].Final = true
			}
		}
		u.next++
		u.recorder.fail(u.stepError(fmt.Errorf("%w: %w", trace.ErrImpossible, err)))
	}
}

// step takes the next step. The move is NextStep if the strategy asked for it.
func (u *user) step(move trace.Move) {
	s := u.steps[u.next]
	if u.racing = u.unsettled; u.racing {
		u.recorder.rec.Raced = append(u.recorder.rec.Raced, u.next)
	}
	u.next++
	u.chooser.choices = 0
	clear(u.agenda.counts)
	e := u.recorder.record(&trace.Entry{
		Role: trace.User, Actor: "user", Verb: trace.VerbStep, Key: s.Target,
		Orphans: s.Orphans, Upgrades: s.Upgrades, Text: s.Name, Site: s.Site,
	})
	if move != "" {
		e.Moves = []trace.Move{move}
	}
	u.clock.advanceTo = later(u.clock.advanceTo, u.began.Add(u.req.RestUntil[u.next]))
	u.clock.deadline = later(u.clock.deadline, u.clock.advanceTo)
	if s.Timing != story.Observes {
		u.unsettled, u.world.writes, u.world.lagWrites, u.fleet.exits = true, tally{}, 0, 0
		u.clock.noteActivity()
		for in := range u.fleet.instances() {
			for _, q := range in.queues {
				for request := range q.recent {
					q.recent[request] = false
				}
			}
		}
	}
	u.frozen = u.frozen || u.stopped(u.next)
	if s.Do == nil {
		return
	}
	u.stepping, u.stepBegan = true, time.Now()
	u.busy.Add(1)
	ctx := withCause(u.ctx, e, nil)
	go guard(func() error {
		u.cluster.catchUp(u.ctx, s.Target)
		defer u.cluster.catchUp(ctx, trace.Key{})
		return s.Do(ctx, env{u.run})
	}, func(err error) {
		u.locked(func() { u.stepDone(s, err) })
		u.done()
	})
}

func (u *user) stepDone(s story.Step, err error) {
	u.stepping = false
	u.signal()
	if unmet, ok := errors.AsType[*story.Unmet](err); ok {
		u.recorder.violate(trace.Expect, s.Target, "%s (%s): %s", s.Name, s.Site, unmet.Message).Rule = s.Name
	} else if apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
		u.recorder.fail(u.stepError(fmt.Errorf("%w: %w", trace.ErrRefused, err)))
	} else if err != nil {
		u.recorder.fail(u.stepError(err))
	}
}
