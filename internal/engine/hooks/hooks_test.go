package hooks_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
)

var widget = types.NamespacedName{Namespace: "default", Name: "widget"}

// start builds a controller, lets hook change it, and runs it with one request until the test ends.
func start[R comparable](t *testing.T, options controller.TypedOptions[R], request R, hook func(*hooks.Controller)) {
	t.Helper()
	options.SkipNameValidation = new(true)
	built, err := controller.NewTypedUnmanaged("hooked", options)
	if err != nil {
		t.Fatal(err)
	}
	hooked, err := hooks.Of(built)
	if err != nil || hooked == nil {
		t.Fatalf("Of gave %v and %v", hooked, err)
	}
	hook(hooked)
	err = built.Watch(source.TypedFunc[R](func(_ context.Context, q workqueue.TypedRateLimitingInterface[R]) error {
		q.Add(request)
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- built.Start(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

func returning[R comparable](result reconcile.Result, err error) reconcile.TypedFunc[R] {
	return func(context.Context, R) (reconcile.Result, error) { return result, err }
}

func TestThisVersionIsSupported(t *testing.T) {
	if err := hooks.Check(); err != nil {
		t.Error(err)
	}
	if c, err := hooks.Of(manager.RunnableFunc(func(context.Context) error { return nil })); c != nil || err != nil {
		t.Errorf("a plain runnable gave %v and %v", c, err)
	}
}

func TestTheChoiceOfQueueIsSeen(t *testing.T) {
	own := func(_ string, limiter hooks.Limiter) hooks.Queue { return workqueue.NewTypedRateLimitingQueue(limiter) }
	for name, c := range map[string]struct {
		options      controller.Options
		classic, own bool
	}{
		"priority": {options: controller.Options{UsePriorityQueue: new(true)}},
		"classic":  {options: controller.Options{UsePriorityQueue: new(false)}, classic: true},
		"own":      {options: controller.Options{NewQueue: own}, own: true},
	} {
		t.Run(name, func(t *testing.T) {
			chosen := make(chan hooks.QueueChoice, 1)
			c.options.Reconciler = returning[reconcile.Request](reconcile.Result{}, nil)
			start(t, c.options, reconcile.Request{NamespacedName: widget}, func(hooked *hooks.Controller) {
				hooked.ReplaceQueue(func(choice hooks.QueueChoice) hooks.Queue {
					chosen <- choice
					if choice.Own != nil {
						return choice.Own
					}
					return own("", choice.Limiter)
				})
			})
			if got := <-chosen; got.Classic != c.classic || (got.Own != nil) != c.own {
				t.Errorf("got %+v, want classic %t and own %t", got, c.classic, c.own)
			}
		})
	}
}

func TestReconcilesOfAnotherRequestTypeAreObserved(t *testing.T) {
	type request struct {
		types.NamespacedName
		Cluster string
	}
	type ending struct {
		name    types.NamespacedName
		requeue time.Duration
		err     error
	}
	for name, want := range map[string]ending{
		"success": {name: widget},
		"timer":   {name: widget, requeue: time.Hour},
		"error":   {name: widget, err: reconcile.TerminalError(errors.New("no"))},
	} {
		t.Run(name, func(t *testing.T) {
			ended := make(chan ending, 1)
			options := controller.TypedOptions[request]{
				Reconciler: returning[request](reconcile.Result{RequeueAfter: want.requeue}, want.err),
			}
			start(t, options, request{widget, "east"}, func(hooked *hooks.Controller) {
				hooked.Observe(func(name types.NamespacedName) hooks.Ending {
					return func(requeue time.Duration, err error) { ended <- ending{name, requeue, err} }
				})
			})
			if got := <-ended; got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
