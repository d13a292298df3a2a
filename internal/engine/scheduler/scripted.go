package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// scripted holds the faults that the scenario's own steps have put in force.
type scripted struct {
	injector *inject.Injector // nil while there are no rules
	holding  []*hold
}

type hold struct {
	verbs  inject.Verb
	target inject.Target
	caught bool
}

// disturbed reports whether the scenario's own faults may still strike.
func (r *run) disturbed() bool {
	return len(r.holding) > 0 || r.injector != nil && !r.injector.Spent()
}

// holds reports whether the scenario holds a call or watch event back.
func (r *run) holds(call inject.Call) bool {
	for _, h := range r.holding {
		if h.verbs&call.Verb != 0 && h.target.Matches(&call) {
			h.caught = true
			return true
		}
	}
	return false
}

func (r *run) heal() error {
	var errs []error
	for _, h := range r.holding {
		if !h.caught {
			errs = append(errs, fmt.Errorf("the hold on %s %s caught nothing", h.verbs, h.target))
		}
	}
	for _, a := range r.actions {
		a.held, a.wasHeld = false, a.wasHeld || a.held
	}
	if r.injector != nil {
		r.injector.Remove()
		errs = append(errs, r.injector.Verify())
	}
	r.scripted = scripted{}
	if !r.req.Reference {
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

func (e env) Restart() error {
	e.r.locked(func() {
		for in := range e.r.instances() {
			e.r.crash(in, "", "is killed")
		}
	})
	return nil
}

func (e env) Advance(d time.Duration) error {
	e.r.locked(func() {
		e.r.advanceTo = later(e.r.advanceTo, time.Now().Add(d))
		e.r.stir()
	})
	return nil
}

func (e env) Inject(rules ...*inject.Rule) (err error) {
	r := e.r
	if slices.ContainsFunc(rules, func(rule *inject.Rule) bool { return rule != nil && rule.Fault.Kind == inject.Hold }) {
		return errors.New("a gate cannot serve many runs; use the steps Hold and Heal")
	}
	r.locked(func() {
		if r.injector == nil {
			r.injector = inject.New(inject.Options{Scheme: e.Client().Scheme(), OnFire: r.fired})
		}
		err = r.injector.Add(rules...)
	})
	return err
}

func (r *run) fired(ctx context.Context, _ inject.Call, rule *inject.Rule) {
	if why, ok := ctx.Value(causeKey{}).(cause); ok {
		r.locked(func() { why.entry.Injected = append(why.entry.Injected, rule.Fault.Name()) })
	}
}

func (e env) Hold(verbs inject.Verb, target inject.Target) error {
	e.r.locked(func() { e.r.holding = append(e.r.holding, &hold{verbs: verbs, target: target}) })
	return nil
}

func (e env) Heal() (err error) {
	e.r.locked(func() { err = e.r.heal() })
	return err
}

func (e env) Failing(request types.NamespacedName) (errs []error, _ error) {
	r := e.r
	r.locked(func() {
		r.rec.ExpectedErrors = append(r.rec.ExpectedErrors, request)
		for in := range r.instances() {
			for _, q := range in.queues {
				if p := q.failing[reconcile.Request{NamespacedName: request}]; p != nil {
					errs = append(errs, p.Err)
				}
			}
		}
	})
	return errs, nil
}
