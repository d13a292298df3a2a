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
	// ErrImpossible marks a run in which a step could not be taken.
	ErrImpossible = errors.New("is not possible")
	// ErrRefused marks a run in which the API server refused a step.
	ErrRefused = errors.New("was refused")
)

var (
	errNeverReturns = errors.New("never returns")
	errNoWebhook    = errors.New("no controller is up to serve the webhooks")
)

func wrap(what string, err error) error { return fmt.Errorf("%s: %w", what, err) }

func (r *run) stepError(err error) error {
	s := r.steps[r.next-1]
	return fmt.Errorf("step %d (%s): %w", r.next, strings.TrimSuffix(s.Name+", "+s.Site, ", "), err)
}

// ready returns nil if the next step is possible now, and otherwise what it waits for.
func (r *run) ready() error {
	s := r.steps[r.next]
	if r.hasWebhooks() && !r.servesWebhooks() {
		return errNoWebhook
	}
	if now := [2]int{r.next + 1, len(r.timeline)}; r.askedAt != now || r.cluster.tasks == nil && r.waitsFor != nil {
		r.askedAt, r.waitsFor = now, nil
		if s.Ready != nil {
			r.waitsFor = r.consult(func() error { return s.Ready(r.ctx, env{r}) })
		}
	}
	return r.waitsFor
}

func (r *run) mayStep() bool { return r.next < len(r.steps) && !r.stepping && !r.probing }

// mayRace reports whether the strategy may take the next step now. A write that is
// still on its way to the store lands first, since it has seconds at most.
func (r *run) mayRace() bool {
	return r.mayStep() && r.steps[r.next].Timing == story.Races &&
		!r.pending(trace.ClassLateWrite) && r.ready() == nil
}

// mustStep reports whether the next step is due now, without a rest before it.
func (r *run) mustStep() bool {
	if !r.mayStep() || !r.unsettled || r.pending(trace.ClassLateWrite) {
		return false
	}
	if r.req.Stopped != nil {
		return r.stopped(r.next) && !r.pending(trace.ClassBuiltin) && r.ready() == nil
	}
	if r.steps[r.next].Joined && r.req.Plan.Seed%2 == 0 && !r.req.Reference {
		return false // half the runs leave it to the strategy how far apart concurrent steps land
	}
	return story.Eager(r.steps, r.next) && r.ready() == nil
}

func (r *run) pending(class trace.Class) bool {
	return slices.ContainsFunc(r.actions, func(a *action) bool { return a.offer.Class == class })
}

// stopped reports whether the controllers are to miss the state before step i.
func (r *run) stopped(i int) bool { return slices.Contains(r.req.Stopped, i) }

// keptDown reports whether they are missing one now. They must go on if the step waits for them.
func (r *run) keptDown() bool { return r.stopped(r.next) && (r.stepping || r.ready() == nil) }

// thaw restarts the frozen controllers once the steps that they were to miss have been taken.
func (r *run) thaw() {
	if r.frozen && !r.stepping && !r.keptDown() {
		r.frozen = false
		for in := range r.instances() {
			r.crash(in, "", "is restarted")
		}
	}
}

// blocked reports whether a must wait, however long: for the scenario to heal, or for a thaw.
func (r *run) blocked(a *action) bool {
	if a.held || !r.frozen || a.instance == nil {
		return a.held
	}
	class := a.offer.Class
	return class == trace.ClassEvent || class == trace.ClassReconcile || class != trace.ClassLease && r.hooksRunning == 0
}

// stepAtRest takes the next step when nothing is left that could make it possible.
func (r *run) stepAtRest() {
	s := r.steps[r.next]
	err := r.ready()
	switch {
	case err == nil:
		r.step("")
	case s.Timing == story.Awaits && !r.req.Reference:
		r.step("") // a fault may skip a passing state, and what follows is still judged
	case s.Timing == story.Awaits:
		r.violate(trace.Expect, s.Target, "%s (%s) never holds: %v", s.Name, s.Site, err)
	default:
		// An object that never goes is the controller's fault, and the run has reached its last rest.
		for key, obj := range r.live {
			if key.Kind == s.Target.Kind && key.Name == s.Target.Name && obj.GetDeletionTimestamp() != nil {
				r.rec.Rests[len(r.rec.Rests)-1].Final = true
			}
		}
		r.next++
		r.fail(r.stepError(fmt.Errorf("%w: %w", ErrImpossible, err)))
	}
}

// step takes the next step. The move is NextStep if the strategy asked for it.
func (r *run) step(move trace.Move) {
	s := r.steps[r.next]
	if r.racing = r.unsettled; r.racing {
		r.rec.Raced = append(r.rec.Raced, r.next)
	}
	r.next++
	r.choices = 0
	clear(r.counts)
	e := r.record(&trace.Entry{Role: trace.User, Actor: "user", Verb: trace.VerbStep, Key: s.Target, Orphans: s.Orphans, Text: s.Name, Site: s.Site})
	if move != "" {
		e.Moves = []trace.Move{move}
	}
	r.advanceTo = later(r.advanceTo, r.began.Add(r.req.RestUntil[r.next]))
	r.deadline = later(r.deadline, r.advanceTo)
	if s.Timing != story.Observes {
		r.unsettled, r.writes, r.lagWrites, r.exits = true, tally{}, 0, 0
		r.stir()
		for in := range r.instances() {
			for _, q := range in.queues {
				for request := range q.recent {
					q.recent[request] = false
				}
			}
		}
	}
	r.frozen = r.frozen || r.stopped(r.next)
	if s.Do == nil {
		return
	}
	r.stepping, r.stepBegan = true, time.Now()
	r.busy.Add(1)
	ctx := withCause(r.ctx, e, nil)
	go guard(func() error {
		r.cluster.catchUp(r.ctx, s.Target)
		defer r.cluster.catchUp(ctx, trace.Key{})
		return s.Do(ctx, env{r})
	}, func(err error) {
		r.locked(func() { r.stepDone(s, err) })
		r.done()
	})
}

func (r *run) stepDone(s story.Step, err error) {
	r.stepping = false
	r.signal()
	if unmet, ok := errors.AsType[*story.Unmet](err); ok {
		r.violate(trace.Expect, s.Target, "%s (%s): %s", s.Name, s.Site, unmet.Message)
	} else if apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
		r.fail(r.stepError(fmt.Errorf("%w: %w", ErrRefused, err)))
	} else if err != nil {
		r.fail(r.stepError(err))
	}
}
