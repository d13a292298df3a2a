package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// scripted holds the faults that the scenario's own steps have put in force.
type scripted struct {
	*common
	agenda *agenda

	injector *inject.Injector // nil while there are no rules
	// holding has the holds, whose calls wait on the agenda. It is nil while there are none.
	holding *inject.Injector
}

// disturbed reports whether the scenario's own faults may still strike.
func (sc *scripted) disturbed() bool {
	return sc.holding != nil || sc.disconnected() || sc.injector != nil && !sc.injector.Spent()
}

// holds reports whether the scenario holds a call or watch event back.
func (sc *scripted) holds(call inject.Call) bool { return sc.holding != nil && sc.holding.Fires(call) }

func (sc *scripted) heal() error {
	var errs []error
	for _, a := range sc.agenda.actions {
		a.held, a.wasHeld = false, a.wasHeld || a.held
	}
	for _, injector := range []*inject.Injector{sc.holding, sc.injector} {
		if injector != nil {
			injector.Remove()
			errs = append(errs, injector.Verify())
		}
	}
	sc.injector, sc.holding = nil, nil
	sc.agenda.clock.reconnect()
	if !sc.req.Reference {
		return nil // after other faults the call that a rule waits for may rightly not come
	}
	return errors.Join(errs...)
}

// env is the run as its steps see it.
type env struct{ r *run }

func (e env) Client() client.WithWatch { return e.r.cluster.client }

func (e env) Namespace() string { return e.r.cluster.namespace }

func (e env) Workloads() *controllers.Set {
	if !e.r.cfg.Cluster.Workloads {
		return nil
	}
	return e.r.cluster.standIns
}

func (e env) Keys() (keys []trace.Key) {
	e.r.locked(func() { keys = slices.SortedFunc(maps.Keys(e.r.world.live), trace.Key.Compare) })
	return keys
}

func (e env) Restart() error {
	e.r.locked(func() {
		for in := range e.r.fleet.instances() {
			e.r.fleet.crash(in, "", "is killed")
		}
	})
	return nil
}

func (e env) Advance(d time.Duration) error {
	e.runSchedules(d)
	e.r.locked(func() {
		e.r.clock.advanceTo = later(e.r.clock.advanceTo, time.Now().Add(d))
		e.r.clock.noteActivity()
	})
	return nil
}

func (e env) Inject(rules ...*inject.Rule) (err error) {
	r := e.r
	if slices.ContainsFunc(rules, func(rule *inject.Rule) bool { return rule != nil && rule.Fault.Kind == inject.Hold }) {
		return errors.New("a gate cannot serve many runs; use the steps Hold and Heal")
	}
	r.locked(func() {
		if r.scripted.injector == nil {
			r.scripted.injector = inject.New(inject.Options{Scheme: e.Client().Scheme(), OnFire: r.scripted.fired})
		}
		err = r.scripted.injector.Add(rules...)
	})
	return err
}

func (sc *scripted) fired(ctx context.Context, _ inject.Call, rule *inject.Rule) {
	if why, ok := ctx.Value(causeKey{}).(cause); ok {
		sc.locked(func() { why.entry.Injected = append(why.entry.Injected, rule.Fault.Name()) })
	}
}

func (e env) Hold(verbs inject.Verb, target inject.Target) (err error) {
	sc := &e.r.scripted
	sc.locked(func() {
		if sc.holding == nil {
			sc.holding = inject.New(inject.Options{Scheme: e.Client().Scheme()})
		}
		err = sc.holding.Add(&inject.Rule{
			Verbs: verbs, Target: target, Fault: inject.Fault{Kind: inject.Hold, Gate: inject.NewGate()},
		})
	})
	return err
}

func (e env) Heal() (err error) {
	e.r.locked(func() { err = e.r.scripted.heal() })
	return err
}

func (e env) Failing(request types.NamespacedName) (errs []error, _ error) {
	r := e.r
	r.locked(func() {
		r.recorder.rec.ExpectedErrors = append(r.recorder.rec.ExpectedErrors, request)
		for in := range r.fleet.instances() {
			for _, log := range in.controllers {
				if p := log.latest[request]; p != nil && p.Err != nil {
					errs = append(errs, p.Err)
				}
			}
		}
	})
	return errs, nil
}
