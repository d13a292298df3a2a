package scenarios_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestAControllerThatMisbehavesNeverHangsTheTest(t *testing.T) {
	var stop atomic.Bool
	defer stop.Store(true)
	pipe, other, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	defer other.Close()

	for _, c := range []struct {
		line, says string
		do         func(context.Context, client.Client, *sample.Widget)
	}{
		{"panics", "check no-panic failed", func(_ context.Context, _ client.Client, w *sample.Widget) {
			w.Spec.Data["key"] = "value" // panics
		}},
		{"spins", "loops for ever", func(context.Context, client.Client, *sample.Widget) {
			for ok := true; ok; ok = !stop.Load() { // spins
			}
		}},
		{"rereads", "check converges failed", func(ctx context.Context, c client.Client, w *sample.Widget) {
			for {
				_ = c.Get(ctx, client.ObjectKeyFromObject(w), w) // rereads
			}
		}},
		{"sleeps", "never returns", func(ctx context.Context, _ client.Client, _ *sample.Widget) {
			for ctx.Err() == nil {
				time.Sleep(time.Second) // sleeps
			}
		}},
		{"waits", "never returns", func(ctx context.Context, _ client.Client, _ *sample.Widget) {
			<-ctx.Done() // waits
		}},
		{"reads a pipe", "real I/O", func(context.Context, client.Client, *sample.Widget) {
			_, _ = io.ReadAll(pipe) // reads a pipe
		}},
		{"never stops", "wait.NeverStop", func(context.Context, client.Client, *sample.Widget) {
			<-wait.NeverStop // never stops
		}},
		{"deadlocks", "waits for a mutex", func(context.Context, client.Client, *sample.Widget) {
			var mu sync.Mutex
			mu.Lock()
			defer mu.Unlock()
			lock := mu.Lock
			lock() // deadlocks
		}},
	} {
		t.Run(c.line, func(t *testing.T) {
			s := scenario(t, func(ctx context.Context, cl client.Client, w *sample.Widget) (ctrl.Result, error) {
				c.do(ctx, cl, w)
				return ctrl.Result{}, nil
			})
			s.StallTimeout = 500 * time.Millisecond
			got := explore(t, s)
			stop.Store(c.line != "panics")
			wantFailure(t, got, c.says)
			wantFailure(t, got, lineOf(t, "stall_test.go", c.line))
		})
	}
}

func TestRealHTTPIsNamed(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hangs" {
			<-release
		}
	}))
	defer server.Close()
	defer close(release)
	for path, says := range map[string]string{
		"/hangs":      "the code at " + lineOf(t, "stall_test.go", "calls out"),
		"/keeps-open": "the code that follows harness_test.go:",
	} {
		s := scenario(t, func(context.Context, client.Client, *sample.Widget) (ctrl.Result, error) {
			resp, err := (&http.Client{Transport: &http.Transport{}}).Get(server.URL + path) // calls out
			if err == nil {
				resp.Body.Close()
			}
			return ctrl.Result{}, err
		})
		s.StallTimeout = 500 * time.Millisecond
		wantFailure(t, explore(t, s), says, "real I/O")
	}
}

func TestAMutexHeldAcrossCallsIsExplored(t *testing.T) {
	locking := func(mu *sync.Mutex) pass {
		return func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			mu.Lock()
			defer mu.Unlock()
			return correct(ctx, c, w)
		}
	}
	s := scenario(t, nil, scenarios.Create(widget), scenarios.Create(sample.NewWidget("default", "other")), resize(2))
	s.Cluster.Objects = []client.Object{sample.NewWidget("default", "a"), sample.NewWidget("default", "b")}
	s.Search.Runs = 40
	t.Run("made in Setup", func(t *testing.T) {
		s.Setup = func(mgr ctrl.Manager) error { return setup(4, locking(new(sync.Mutex)))(mgr) }
		wantPass(t, explore(t, s), "40 runs passed")
	})
	t.Run("shared by all runs", func(t *testing.T) {
		s.Setup = setup(4, locking(new(sync.Mutex)))
		wantPass(t, explore(t, s), "40 runs passed")
	})
}

func TestReconcilesTakeTurnsIfOneSleepsUnderAMutex(t *testing.T) {
	s := scenario(t, nil, resize(2))
	s.Cluster.Objects = []client.Object{
		widget.DeepCopy(), sample.NewWidget("default", "a"), sample.NewWidget("default", "b"),
	}
	s.Search.Runs, s.StallTimeout = 20, 500*time.Millisecond
	s.Setup = func(mgr ctrl.Manager) error {
		var mu sync.Mutex
		return setup(4, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			mu.Lock()
			defer mu.Unlock()
			time.Sleep(time.Millisecond)
			return correct(ctx, c, w)
		})(mgr)
	}
	wantPass(t, explore(t, s), "20 runs passed", "reconciles run one at a time")
}

func TestPanicsOutsideReconcilesAreCaught(t *testing.T) {
	for line, add := range map[string]func(ctrl.Manager) error{
		"in Setup": func(ctrl.Manager) error {
			panic("no") // in Setup
		},
		"in a runnable": func(mgr ctrl.Manager) error {
			return mgr.Add(manager.RunnableFunc(func(context.Context) error {
				panic("no") // in a runnable
			}))
		},
		"in a handler": func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).Named("n").Watches(&corev1.ConfigMap{},
				handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
					panic("no") // in a handler
				})).Complete(nothing{})
		},
	} {
		t.Run(line, func(t *testing.T) {
			s := scenario(t, correct)
			s.Setup = func(mgr ctrl.Manager) error {
				if err := add(mgr); err != nil {
					return err
				}
				return setup(1, correct)(mgr)
			}
			wantFailure(t, explore(t, s), "check no-panic failed: panic at "+lineOf(t, "stall_test.go", line))
		})
	}
}

type nothing struct{}

func (nothing) Reconcile(context.Context, ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, nil
}

func TestAProcessThatCrashesWhileItStartsRunsNothingMore(t *testing.T) {
	var setUp, started, startedDead atomic.Int32
	s := scenario(t, correct)
	s.Setup = func(mgr ctrl.Manager) error {
		setUp.Add(1)
		// With an index, the cache has a list to wait for before anything else starts.
		err := mgr.GetFieldIndexer().IndexField(scenarios.Context(mgr), &corev1.ConfigMap{}, "none",
			func(client.Object) []string { return nil })
		return errors.Join(err, setup(1, correct)(mgr), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			if started.Add(1); ctx.Err() != nil {
				startedDead.Add(1)
			}
			return nil
		})))
	}
	wantPass(t, explore(t, s))
	if started.Load() == setUp.Load() || startedDead.Load() > 0 {
		t.Errorf("of %d processes, %d started their runnable, %d of them after they had crashed",
			setUp.Load(), started.Load(), startedDead.Load())
	}
}
