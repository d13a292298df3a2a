package scenarios_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func owned(w *sample.Widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
}

// reconciler reads the Widget and hands it to the pass.
func reconciler(mgr ctrl.Manager, p pass) reconcile.Func {
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		w := &sample.Widget{}
		if err := mgr.GetClient().Get(ctx, req.NamespacedName, w); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return p(ctx, mgr.GetClient(), w)
	}
}

// givingUpOn takes one sort of error for final.
func givingUpOn(final func(error) bool) func(ctrl.Manager) error {
	return setup(1, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if w.Status.Phase != "" {
			return ctrl.Result{}, nil
		}
		err := client.IgnoreAlreadyExists(c.Create(ctx, owned(w)))
		if err == nil || !final(err) {
			return ctrl.Result{}, err
		}
		w.Status.Phase = "Failed"
		return ctrl.Result{}, c.Status().Update(context.WithoutCancel(ctx), w)
	})
}

// expectingLate notes that it waits for its child only once the create has returned.
func expectingLate(mgr ctrl.Manager) error {
	var waiting atomic.Bool
	heard := predicate.NewPredicateFuncs(func(client.Object) bool { waiting.Store(false); return true })
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{},
		builder.WithPredicates(heard)).Complete(
		reconciler(mgr, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if waiting.Load() {
				return ctrl.Result{}, nil
			}
			err := c.Create(ctx, owned(w))
			if waiting.Store(err == nil); !apierrors.IsAlreadyExists(err) {
				return ctrl.Result{}, err
			}
			w.Status.Phase = "Ready"
			return ctrl.Result{}, c.Status().Update(ctx, w)
		}))
}

// trustingItsHandler takes an object that the cache shows for one that its handler has counted.
func trustingItsHandler(mgr ctrl.Manager) error {
	var counted atomic.Int32
	count := predicate.NewPredicateFuncs(func(client.Object) bool { counted.Store(1); return false })
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{},
		builder.WithPredicates(count)).Complete(
		reconciler(mgr, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if err := client.IgnoreAlreadyExists(c.Create(ctx, owned(w))); err != nil || w.Status.Phase != "" {
				return ctrl.Result{}, err
			}
			if err := c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.ConfigMap{}); err != nil {
				return ctrl.Result{}, err
			}
			w.Status.Phase, w.Status.Size = "Counted", counted.Load()
			return ctrl.Result{}, c.Status().Update(ctx, w)
		}))
}

// waitingForItsCache waits 45 seconds for a new child to show.
func waitingForItsCache(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	if _, err := duplicating(ctx, c, w); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, wait.PollUntilContextTimeout(ctx, time.Second/2,
		45*time.Second, true, func(ctx context.Context) (bool, error) {
			var secrets corev1.SecretList
			err := c.List(ctx, &secrets)
			return len(secrets.Items) > 0, err
		})
}

// probingForAKind takes any error of discovery to mean that the kind is not served.
func probingForAKind(mgr ctrl.Manager) error {
	_, err := mgr.GetRESTMapper().RESTMapping(schema.GroupKind{Group: "batch", Kind: "Job"})
	return setup(1, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if err != nil {
			return ctrl.Result{}, nil
		}
		return correct(ctx, c, w)
	})(mgr)
}

func TestEachHistoryOfARealClusterIsTried(t *testing.T) {
	for name, c := range map[string]struct {
		setup   func(ctrl.Manager) error
		without []string
		after   string
	}{
		"a reply after its event": {expectingLate, nil, "a late reply to create ConfigMap"},
		"a late handler": {
			trustingItsHandler, []string{"crash", "crash-after", "expire-watch"},
			"late handlers of an event for ConfigMap",
		},
		"429": {givingUpOn(apierrors.IsTooManyRequests), nil, "a 429 on create ConfigMap"},
		"503": {givingUpOn(apierrors.IsServiceUnavailable), nil, "a 503 on create ConfigMap"},
		"a deadline": {
			givingUpOn(func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }),
			nil, "a deadline on create ConfigMap",
		},
		"a reset connection": {givingUpOn(utilnet.IsConnectionReset), nil, "a reset connection on create ConfigMap"},
		"a graceful shutdown": {
			givingUpOn(func(err error) bool { return errors.Is(err, context.Canceled) }), nil, "a graceful shutdown",
		},
		"a long lag": {
			setup(1, waitingForItsCache), []string{"timeout-stored", "timeout-stored-later"}, "a late event for Secret",
		},
		"failed discovery": {probingForAKind, nil, "a server error on discover batch"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, nil)
			s.Setup, s.Search.Runs, s.Search.Without, s.Search.StopAtFirst = c.setup, 200, c.without, true
			got := s.Evaluate(t.Context(), scenarios.Exploring)
			NewWithT(t).Expect(got.Findings).
				To(ContainElement(And(HaveField("Advice", false),
					HaveField("Sentence", ContainSubstring("; after "+c.after)))), got.Text)
		})
	}
}

func TestAQueueKeepsItsOwnRules(t *testing.T) {
	type limiter = workqueue.TypedRateLimiter[ctrl.Request]
	own := func(_ string, l limiter) workqueue.TypedRateLimitingInterface[ctrl.Request] {
		return workqueue.NewTypedRateLimitingQueue(l)
	}
	for name, c := range map[string]struct {
		options controller.Options
		// phase shows whether a timer outlived the event that came after it.
		phase string
	}{
		"priority": {controller.Options{UsePriorityQueue: new(true)}, "Warming"},
		"classic":  {controller.Options{UsePriorityQueue: new(false)}, "Warm"},
		"own":      {controller.Options{UsePriorityQueue: new(true), NewQueue: own}, "Warm"},
	} {
		t.Run(name, func(t *testing.T) {
			var order []string
			s := scenario(t, nil, scenarios.Create(widget),
				scenarios.Expect(widget, HaveField("Status.Phase", c.phase)), scenarios.Create(configOf(widget)))
			s.Setup = func(mgr ctrl.Manager) error {
				inner := reconciler(mgr,
					func(ctx context.Context, c client.Client, w *sample.Widget) (r ctrl.Result, _ error) {
						if w.Status.Phase == "" {
							w.Status.Phase, r.RequeueAfter = "Warming", 5*time.Second
						} else if time.Since(w.CreationTimestamp.Time) > 3*time.Second {
							w.Status.Phase = "Warm"
						}
						return r, c.Status().Update(ctx, w)
					})
				many := handler.EnqueueRequestsFromMapFunc(
					func(_ context.Context, obj client.Object) (requests []ctrl.Request) {
						for _, name := range []string{"e", "b", "d", "a", "c"} {
							if obj.GetName() == widget.Name {
								requests = append(requests,
									ctrl.Request{NamespacedName: types.NamespacedName{Name: name}})
							}
						}
						return requests
					})
				return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Watches(&corev1.ConfigMap{}, many).
					WithOptions(c.options).
					Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
						order = append(order, req.Name)
						return inner(ctx, req)
					}))
			}
			wantPass(t, run(t, s))
			if got := slices.DeleteFunc(order, func(name string) bool { return name == widget.Name }); !slices.Equal(
				got, []string{"e", "b", "d", "a", "c"}) {
				t.Errorf("one call of a handler was reconciled in the order %v", got)
			}
		})
	}
	t.Run("own, under faults", func(t *testing.T) {
		s := scenario(t, nil, lifecycle...)
		s.Setup = func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{}).
				WithOptions(controller.Options{NewQueue: own, MaxConcurrentReconciles: 2}).
				Complete(reconciler(mgr, correct))
		}
		wantPass(t, explore(t, s), "120 runs passed")
	})
}

type placedRequest struct {
	types.NamespacedName
	Place string
}

func TestReconcilesOfAnotherRequestTypeAreSeen(t *testing.T) {
	typed := func(p pass) func(ctrl.Manager) error {
		return func(mgr ctrl.Manager) error {
			same := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []placedRequest {
				return []placedRequest{{client.ObjectKeyFromObject(obj), "here"}}
			})
			return builder.TypedControllerManagedBy[placedRequest](mgr).Named("typed").Watches(&sample.Widget{}, same).
				Watches(&corev1.ConfigMap{}, same).
				Complete(reconcile.TypedFunc[placedRequest](
					func(ctx context.Context, req placedRequest) (ctrl.Result, error) {
						return reconciler(mgr, p)(ctx, ctrl.Request{NamespacedName: req.NamespacedName})
					}))
		}
	}
	returning := func(result ctrl.Result, err error) pass {
		return both(correct, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			return result, errors.Join(err, c.Status().Update(ctx, w))
		})
	}
	s := scenario(t, nil, lifecycle...)
	s.Setup, s.Search.Runs = typed(returning(ctrl.Result{RequeueAfter: time.Minute}, nil)), 60
	wantPass(t, explore(t, s), "60 runs passed")
	s.Setup = typed(returning(ctrl.Result{}, errors.New("no licence")))
	wantFailure(t, run(t, s), "check converges failed: typed keeps failing to reconcile default/app: no licence")
	s.Setup = typed(leaking)
	wantFailure(t, run(t, s), "check no-leaks failed: ConfigMap default/app")
}

func TestAnHTTPServerWorksOnTheVirtualClock(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	call := func(ctx context.Context, _ client.Client, _ *sample.Widget) (ctrl.Result, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPut, server.URL, nil)
		resp, err := http.DefaultClient.Do(req)
		if err == nil {
			_, err = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		return ctrl.Result{}, err
	}
	if _, err := call(t.Context(), nil, nil); err != nil { // which leaves a connection that no run may use
		t.Fatal(err)
	}
	s := scenario(t, both(call, correct))
	s.Search.Runs = 30
	if wantPass(t, explore(t, s), "30 runs passed"); calls.Load() < 30 {
		t.Errorf("the server had %d calls", calls.Load())
	}
}

func TestTheVirtualClockStartsAtThePresent(t *testing.T) {
	before, s := time.Now(), scenario(t, correct)
	var start time.Time
	s.Reset = func() { start = time.Now() }
	if wantPass(t, run(t, s)); start.Before(before.Round(0)) || start.After(time.Now().Round(0).Add(10*time.Minute)) {
		t.Errorf("at %v, a run started at %v", before, start)
	}
}

func TestStateThatOutlivesARunIsNamedOrHarmless(t *testing.T) {
	remembering := func(key func(*sample.Widget) any) func(ctrl.Manager) error {
		var done sync.Map
		return setup(1, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if _, ok := done.Load(key(w)); ok {
				return ctrl.Result{}, nil
			}
			err := client.IgnoreAlreadyExists(c.Create(ctx, owned(w)))
			if err == nil {
				done.Store(key(w), true)
			}
			return ctrl.Result{}, err
		})
	}
	s := scenario(t, nil)
	s.Setup = remembering(func(w *sample.Widget) any { return w.Name })
	wantFailure(t, explore(t, s), "state outlives a run: the first run did create ConfigMap at histories_test.go")
	s.Setup = remembering(func(w *sample.Widget) any { return w.UID })
	wantPass(t, explore(t, s), "120 runs passed")
	wantPass(t, explore(t, s), "120 runs passed")

	var first client.Client
	s.Setup = setup(1, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if first == nil {
			first = c
		}
		return correct(ctx, first, w)
	})
	wantFailure(t, explore(t, s), "state outlives a run", "uses a client of an earlier run")
}

func TestWhatATimerDoesIsNoAlarm(t *testing.T) {
	for name, p := range map[string]pass{
		"a token that is renewed": func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			token := owned(w)
			_, err := ctrl.CreateOrUpdate(ctx, c, token, func() error {
				if until, err := time.Parse(time.RFC3339, token.Data["until"]); err != nil || time.Now().After(until) {
					token.Data = map[string]string{
						"token": rand.Text(), "until": time.Now().Add(7 * time.Minute).Format(time.RFC3339),
					}
				}
				return nil
			})
			return ctrl.Result{RequeueAfter: 2 * time.Minute}, err
		},
		"an expiry that is due when the probe comes": func(
			ctx context.Context, c client.Client, w *sample.Widget,
		) (ctrl.Result, error) {
			if time.Since(w.CreationTimestamp.Time) < 19*time.Minute+50*time.Second {
				return ctrl.Result{RequeueAfter: 7 * time.Minute}, nil
			}
			w.Status.Phase = "Expired"
			return ctrl.Result{}, c.Status().Update(ctx, w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, p)
			s.Search.Runs = 60
			if got := s.Evaluate(t.Context(), scenarios.Exploring); !got.Passed || len(got.Findings) > 0 {
				t.Error(got.Text)
			}
		})
	}
}
