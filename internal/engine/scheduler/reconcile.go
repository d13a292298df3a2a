package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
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
	// unqueued marks a pass whose timers are not ours, so that they cannot be put off.
	unqueued bool
	// idlePolls counts the polls of its request since the last change, itself included.
	idlePolls int
}

type passKey struct{}

// standReconciles proposes to start the reconcile at the head of each queue.
func (ag *agenda) standReconciles(stand func(standingID, func() *action)) {
	for in := range ag.fleet.instances() {
		for i, q := range in.queues {
			it := q.head()
			if it == nil || in.stopping() ||
				ag.inTurn && slices.ContainsFunc(in.queues, func(q *queue) bool { return len(q.busy) > 0 }) {
				continue
			}
			stand(standingID{in, strconv.Itoa(i) + " " + it.request.String() + in.suffix}, func() *action {
				a := q.action(it.request.NamespacedName)
				it.entry, a.rank = a.entry, uint64(it.turn)
				a.take = func(trace.Move) {
					if ag.req.Plan.Slow && !it.polled {
						ag.clock.pass(slowTime)
					}
					q.hand(it)
				}
				return a
			})
		}
	}
}

// A passLog follows the reconciles of one controller.
type passLog struct {
	instance *instance
	name     string
	// goroutine returns the number of the worker that calls it.
	goroutine func() uint64
	// latest holds the last finished pass for each request that has failed or waits for a timer.
	latest map[types.NamespacedName]*trace.Pass
}

func newPassLog(in *instance, name string) *passLog {
	return &passLog{
		instance: in, name: name, goroutine: bubble.GoroutineID, latest: map[types.NamespacedName]*trace.Pass{},
	}
}

// action describes the start of a reconcile.
func (l *passLog) action(request types.NamespacedName) *action {
	lane := l.lane(request)
	return &action{
		offer: trace.Offer{Point: trace.Point{Name: "reconcile " + lane}, Class: trace.ClassReconcile, Lane: lane},
		entry: &trace.Entry{
			Role: trace.Controller, Actor: l.name + l.instance.suffix, Verb: trace.VerbReconcile,
			Pass: &trace.Pass{Controller: l.name, Request: request},
		},
	}
}

func (l *passLog) lane(request types.NamespacedName) string {
	return l.instance.run.label(trace.Key{Kind: l.name, Namespace: request.Namespace, Name: request.Name}) +
		l.instance.suffix
}

// begin notes that the calling goroutine now runs a pass.
func (l *passLog) begin(started *trace.Pass) *pass {
	r := l.instance.run
	p := &pass{
		Pass: started, instance: l.instance, lane: l.lane(started.Request),
		began: time.Now(), serial: uint64(r.agenda.turn), goroutine: l.goroutine(),
	}
	if earlier := r.fleet.passes[p.goroutine]; earlier != nil && earlier.unqueued {
		r.recorder.fail(hooks.ErrUnobserved)
	}
	r.fleet.passes[p.goroutine] = p
	return p
}

func (l *passLog) finish(p *pass, requeue time.Duration, err error) {
	in, r := l.instance, l.instance.run
	if in.dead.Load() || p.Done {
		return
	}
	delete(r.fleet.passes, p.goroutine)
	p.Err, p.Done = err, true
	e := r.recorder.record(&trace.Entry{
		Role: trace.Controller, Actor: l.name + in.suffix, Pass: p.Pass, Verb: trace.VerbReturn,
	})
	if err != nil {
		e.Failure = err.Error()
	} else if p.Requeue = requeue; requeue > 0 {
		e.Text = "requeue after " + requeue.String()
	}
	if err == nil && p.Refused != nil {
		p.Err = p.Refused.Refusal
	}
	if delete(l.latest, p.Request); p.Err != nil || p.Requeue > 0 {
		l.latest[p.Request] = p.Pass
	}
	if _, ok := errors.AsType[*panicError](err); ok {
		in.panicked(p.Subject.Key, fmt.Errorf("%w, reconciling %s", err, p.Request))
	}
}

// observe schedules a reconcile that comes from a queue which is not ours, and returns what to call at its end.
func (l *passLog) observe(request types.NamespacedName) hooks.Ending {
	in, r := l.instance, l.instance.run
	a := l.action(request)
	a.instance, a.tie, a.entry.Pass.Polled = in, request.String(), true // for all that we know
	if _, err := r.agenda.park(r.ctx, a); err != nil {
		return func(time.Duration, error) {}
	}
	var p *pass
	r.locked(func() {
		p = l.begin(a.entry.Pass)
		p.unqueued = true
		r.clock.background++
	})
	return func(requeue time.Duration, err error) { r.locked(func() { l.finish(p, requeue, err) }) }
}

// An observedReconciler tells the scheduler when the user's reconciler begins and ends.
type observedReconciler struct {
	reconcile.Reconciler
	queue *queue
}

func (o *observedReconciler) Reconcile(
	ctx context.Context, request reconcile.Request,
) (result reconcile.Result, err error) {
	q, r := o.queue, o.queue.instance.run
	var p *pass
	r.locked(func() {
		it := q.busy[request]
		if it == nil || it.entry == nil {
			return
		}
		p, it.entry = q.begin(it.entry.Pass), nil
		if p.Polled = it.polled; p.Polled {
			p.idlePolls = q.idlePolls(request)
		}
	})
	if p == nil { // the user's code called the controller itself
		return o.Reconciler.Reconcile(ctx, request)
	}
	guard(func() (err error) {
		result, err = o.Reconciler.Reconcile(context.WithValue(ctx, passKey{}, p), request)
		return err
	}, func(failure error) {
		err = failure
		r.locked(func() { q.finish(p, result.RequeueAfter, failure) })
	})
	return result, err
}

// passOf returns the reconcile that a call belongs to, or nil. Code that drops its context is known by its goroutine.
func (in *instance) passOf(ctx context.Context) *pass {
	p, ok := ctx.Value(passKey{}).(*pass)
	in.run.mu.Lock()
	defer in.run.mu.Unlock()
	var goroutine uint64
	if ok {
		goroutine = p.goroutine
	} else if len(in.run.fleet.passes) > 0 {
		goroutine = bubble.GoroutineID()
	}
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
	a := &action{
		instance: in, entry: e, tie: e.Key.String() + e.Site,
		offer: trace.Offer{Class: class, Site: e.Site, Lane: in.name},
	}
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
