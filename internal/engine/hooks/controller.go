package hooks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Limiter is the rate limiter that a controller gives its queue.
type Limiter = workqueue.TypedRateLimiter[reconcile.Request]

type queueFactory = func(string, Limiter) Queue

// A Controller is one of controller-runtime's, before it has started.
type Controller struct {
	Name    string
	Workers int

	reconciler, newQueue, newLogger reflect.Value
}

var errChanged = errors.New("this version of controller-runtime is not supported")

// stock builds a controller with no options, to learn what all of them look like.
var stock = sync.OnceValues(func() (reflect.Type, error) {
	idle := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, nil
	})
	built, err := controller.NewUnmanaged("seatrial", controller.Options{Reconciler: idle, SkipNameValidation: new(true)})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errChanged, err)
	}
	v := reflect.Indirect(reflect.ValueOf(built))
	c, err := open(v)
	if err == nil && (!c.Standard() || !c.stockQueue()) {
		err = fmt.Errorf("%w: Seatrial does not recognise its stock queue", errChanged)
	}
	return v.Type(), err
})

// Check returns an error if controllers are not built as this package expects.
func Check() error {
	_, err := stock()
	return err
}

// Of returns the controller that runnable is, or nil if it is none.
func Of(runnable manager.Runnable) (*Controller, error) {
	like, err := stock()
	v := reflect.Indirect(reflect.ValueOf(runnable))
	if err != nil || !v.IsValid() || v.Type().PkgPath() != like.PkgPath() {
		return nil, err
	}
	return open(v)
}

func open(v reflect.Value) (*Controller, error) {
	var missing []string
	field := func(name string, kind reflect.Kind) reflect.Value {
		var f reflect.Value
		if v.Kind() == reflect.Struct {
			f = v.FieldByName(name)
		}
		if !f.CanSet() || f.Kind() != kind {
			missing = append(missing, name)
		}
		return f
	}
	name, workers := field("Name", reflect.String), field("MaxConcurrentReconciles", reflect.Int)
	c := &Controller{
		reconciler: field("Do", reflect.Interface), newQueue: field("NewQueue", reflect.Func),
		newLogger: field("LogConstructor", reflect.Func),
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%w: its controller lacks the fields %v, which Seatrial needs to schedule it",
			errChanged, missing)
	}
	c.Name, c.Workers = name.String(), int(workers.Int())
	return c, nil
}

// Standard reports whether the controller's requests are a [reconcile.Request].
// Only then can its reconciler and queue be replaced.
func (c *Controller) Standard() bool { return c.newQueue.Type() == reflect.TypeFor[queueFactory]() }

// WrapReconciler puts what wrap returns in place of the reconciler.
func (c *Controller) WrapReconciler(wrap func(reconcile.Reconciler) reconcile.Reconciler) {
	c.reconciler.Set(reflect.ValueOf(wrap(c.reconciler.Interface().(reconcile.Reconciler))))
}

func (c *Controller) stockQueue() bool {
	return strings.Contains(runtime.FuncForPC(c.newQueue.Pointer()).Name(), "controller-runtime/pkg/controller.")
}

// A QueueChoice says which queue a controller has asked for.
type QueueChoice struct {
	Limiter Limiter
	// Classic is set for client-go's queue, which has no priorities. It is the default before controller-runtime 0.23.
	Classic bool
	// Own is the queue that the user's NewQueue made, or nil if the controller has a stock one.
	Own Queue
}

// ReplaceQueue puts what replace returns in place of the queue, when the controller starts.
func (c *Controller) ReplaceQueue(replace func(QueueChoice) Queue) {
	original, isStock := c.newQueue.Interface().(queueFactory), c.stockQueue()
	c.newQueue.Set(reflect.ValueOf(func(name string, limiter Limiter) Queue {
		if !isStock {
			return replace(QueueChoice{Limiter: limiter, Own: original(name, limiter)})
		}
		// Which one the options choose shows only in what is made. A queue with no name has no metrics.
		made := original("", limiter)
		made.ShutDown()
		_, prioritised := made.(priorityqueue.PriorityQueue[reconcile.Request])
		return replace(QueueChoice{Limiter: limiter, Classic: !prioritised})
	}))
}

// EnqueuesInMapOrder reports whether the caller is the stock handler of owners, whose order of requests means nothing.
func EnqueuesInMapOrder() bool {
	var pcs [8]uintptr
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])]), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.Contains(frame.Function, "enqueueRequestForOwner") {
			return true
		}
	}
	return false
}
