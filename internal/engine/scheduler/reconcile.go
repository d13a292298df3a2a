package scheduler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A pass is a reconcile under way.
type pass struct {
	*trace.Pass
	instance *instance
	// lane names the pass in the names of its actions.
	lane      string
	serial    uint64
	goroutine uint64
	began     time.Time
	polled    bool
	// idlePolls counts the polls of its request since the last change, itself included.
	idlePolls int
}

type passKey struct{}

// standReconciles proposes to start the reconcile at the head of each queue.
func (ag *agenda) standReconciles(stand func(standingID, func() *action)) {
	for in := range ag.fleet.instances() {
		for i, q := range in.queues {
			it := q.head()
			if it == nil {
				continue
			}
			stand(standingID{in, strconv.Itoa(i) + " " + it.request.String() + in.suffix}, func() *action {
				lane := q.lane(it.request)
				it.entry = &trace.Entry{
					Role: trace.Controller, Actor: q.name + in.suffix, Verb: trace.VerbReconcile,
					Pass: &trace.Pass{Controller: q.name, Request: it.request.NamespacedName},
				}
				return &action{
					offer: trace.Offer{Point: trace.Point{Name: "reconcile " + lane}, Class: trace.ClassReconcile, Lane: lane},
					entry: it.entry,
					rank:  uint64(it.turn),
					take: func(trace.Move) {
						if ag.req.Plan.Slow && !it.polled {
							ag.clock.pass(slowTime)
						}
						q.hand(it)
					},
				}
			})
		}
	}
}

func (q *queue) lane(request reconcile.Request) string {
	return q.instance.run.label(trace.Key{Kind: q.name, Namespace: request.Namespace, Name: request.Name}) + q.instance.suffix
}

// An observedReconciler tells the scheduler when the user's reconciler begins and ends.
type observedReconciler struct {
	reconcile.Reconciler
	queue *queue
	// goroutine returns the number of the worker that calls it.
	goroutine func() uint64
}

func (o *observedReconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	q, r := o.queue, o.queue.instance.run
	p := &pass{instance: q.instance, lane: q.lane(request), began: time.Now()}
	var queued bool
	r.locked(func() {
		it := q.busy[request]
		if queued = it != nil && it.entry != nil; !queued {
			return
		}
		p.Pass, p.polled, p.serial, it.entry = it.entry.Pass, it.polled, uint64(r.agenda.turn), nil
		if p.polled {
			p.idlePolls = q.idlePolls(request)
		}
		p.goroutine = o.goroutine()
		r.fleet.passes[p.goroutine] = p
	})
	if !queued { // the user's code called the controller itself
		return o.Reconciler.Reconcile(ctx, request)
	}
	guard(func() (err error) {
		result, err = o.Reconciler.Reconcile(context.WithValue(ctx, passKey{}, p), request)
		return err
	}, func(failure error) {
		err = failure
		r.locked(func() { r.fleet.finish(q, p, result, failure) })
	})
	return result, err
}

func (f *fleet) finish(q *queue, p *pass, result reconcile.Result, err error) {
	if q.instance.dead.Load() {
		return
	}
	delete(f.passes, p.goroutine)
	p.Err, p.Done = err, true
	e := f.recorder.record(&trace.Entry{Role: trace.Controller, Actor: q.name + q.instance.suffix, Pass: p.Pass, Verb: trace.VerbReturn})
	request := reconcile.Request{NamespacedName: p.Request}
	delete(q.failing, request)
	if err != nil {
		e.Failure, q.failing[request] = err.Error(), p.Pass
	} else if result.RequeueAfter > 0 {
		e.Text = "requeue after " + result.RequeueAfter.String()
	}
	if _, ok := errors.AsType[*panicError](err); ok {
		f.recorder.violate(trace.NoPanic, p.Subject.Key, "%v, reconciling %s", err, p.Request)
	}
}

// passOf returns the reconcile that a call belongs to, or nil. Code that drops its context is known by its goroutine.
func (in *instance) passOf(ctx context.Context) *pass {
	p, ok := ctx.Value(passKey{}).(*pass)
	var goroutine uint64
	if ok {
		goroutine = p.goroutine
	} else {
		goroutine = bubble.GoroutineID()
	}
	in.run.mu.Lock()
	defer in.run.mu.Unlock()
	if current := in.run.fleet.passes[goroutine]; current != nil && current.instance == in && (!ok || current == p) {
		return current
	}
	return nil
}

// callAction describes a call or cached read that the instance is about to make.
func (in *instance) callAction(p *pass, class trace.Class, e *trace.Entry) *action {
	name := e.Verb + " " + in.run.label(e.Key)
	if e.Subresource != "" {
		name = e.Verb + " " + e.Subresource + " of " + in.run.label(e.Key)
	}
	if e.Cached {
		name = "cached " + name
	}
	e.Role, e.Actor, e.Site = trace.Controller, in.name, callsite.Innermost(e.Callers)
	in.run.bubble.Mark(e.Site)
	a := &action{instance: in, entry: e, tie: e.Key.String() + e.Site, offer: trace.Offer{Class: class, Site: e.Site, Lane: in.name}}
	if p == nil {
		a.offer.Name = name + in.suffix
		return a
	}
	e.Pass, e.Actor = p.Pass, p.Controller+in.suffix
	a.offer.Name, a.offer.Lane, a.rank = name+" for "+p.lane, p.lane, p.serial
	return a
}

// saw records what a read returned. The first object read under the request's name is what the pass is about.
func (p *pass) saw(e *trace.Entry, seen []trace.Object) {
	e.Seen = seen
	if p == nil || p.Subject.Key.Name != "" || e.Verb != "get" && e.Verb != "list" {
		return
	}
	requested := func(k trace.Key) bool {
		return k.Name == p.Request.Name && (k.Namespace == p.Request.Namespace || k.Namespace == "")
	}
	if i := slices.IndexFunc(seen, func(obj trace.Object) bool { return requested(obj.Key) }); i >= 0 {
		p.Subject = seen[i]
	} else if requested(e.Key) {
		p.Subject.Key = e.Key
	}
}
