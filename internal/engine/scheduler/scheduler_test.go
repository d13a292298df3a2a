package scheduler

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

var (
	repeats  = flag.Int("repeats", 60, "how many seeds to run twice, and how often to repeat one")
	leakRuns = flag.Int("leak-runs", 200, "how many runs the heap is watched over")
	scheme   = sample.Scheme()
)

// operator keeps Size generated ConfigMaps for each Widget. It has what breaks determinism
// in a stock manager: two watches on one kind, lists in map order, events and jittered retries.
func operator(workers int, poll time.Duration) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error {
		c, recorder := mgr.GetClient(), versions.EventRecorder(mgr, "test")
		everyone := handler.EnqueueRequestsFromMapFunc(
			func(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
				var all sample.WidgetList
				_ = c.List(ctx, &all)
				for _, w := range all.Items {
					requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&w)})
				}
				return requests
			})
		// An index starts its informer before the manager, which then waits for it at each start.
		if workers > 1 {
			if err := mgr.GetFieldIndexer().IndexField(context.Background(), &corev1.ConfigMap{},
				"name", func(o client.Object) []string { return []string{o.GetName()} }); err != nil {
				return err
			}
		}
		b := ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{})
		if workers > 1 {
			b = b.Watches(&corev1.ConfigMap{}, everyone)
		}
		return b.WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				w, children := &sample.Widget{}, &corev1.ConfigMapList{}
				if err := c.Get(ctx, req.NamespacedName, w); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				if err := c.List(ctx, children, client.MatchingLabels{"widget": w.Name}); err != nil {
					return ctrl.Result{}, err
				}
				if len(children.Items) > int(w.Spec.Size) {
					return ctrl.Result{}, c.Delete(ctx, &children.Items[0])
				}
				for range int(w.Spec.Size) - len(children.Items) {
					child := &corev1.ConfigMap{
						ObjectMeta: metav1.ObjectMeta{
							Namespace: w.Namespace, GenerateName: w.Name + "-",
							Labels: map[string]string{"widget": w.Name},
						},
					}
					child.OwnerReferences = []metav1.OwnerReference{
						*metav1.NewControllerRef(w, sample.GroupVersion.WithKind("Widget")),
					}
					if err := c.Create(ctx, child); err != nil {
						return ctrl.Result{}, err
					}
					if workers > 1 {
						recorder.Eventf(w, nil, corev1.EventTypeNormal, "Created", "Create", "made %s", child.Name)
					}
				}
				return ctrl.Result{RequeueAfter: poll}, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
					if err := c.Get(ctx, req.NamespacedName, w); err != nil || w.Status.Size == w.Spec.Size {
						return err
					}
					w.Status.Size = w.Spec.Size
					return c.Status().Update(ctx, w)
				})
			}))
	}
}

func newRunner(setup func(ctrl.Manager) error, existing ...string) *Runner {
	w := sample.NewWidget("default", "app")
	step := func(name string, do func(context.Context, client.Client) error) story.Step {
		return story.Step{Name: name, Do: func(ctx context.Context, env story.Env) error { return do(ctx, env.Client()) }}
	}
	cfg := Config{
		Cluster:     memory.Options{Scheme: scheme, CRDs: []string{"../../../fixtures/sample/crds"}},
		Processes:   []Process{{Name: "controller", Setup: setup, Replicas: 1}},
		Environment: VirtualTime{},
		Horizon:     20 * time.Minute, MaxWrites: 1000,
		Steps: []story.Step{
			step("create", func(ctx context.Context, c client.Client) error { return c.Create(ctx, w.DeepCopy()) }),
			step("resize", func(ctx context.Context, c client.Client) error {
				return c.Patch(ctx, w.DeepCopy(),
					client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"size":3}}`)))
			}),
			step("delete", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, w.DeepCopy()) }),
		},
	}
	for _, name := range existing {
		cfg.Cluster.Objects = append(cfg.Cluster.Objects, sample.NewWidget("default", name))
	}
	return &Runner{Config: cfg}
}

// chaos makes a random legal move at about one action in eight.
type chaos struct {
	*rand.Rand
	delayed map[*trace.Offer]int
}

func (c chaos) Choose(o *trace.Offer) (trace.Choice, bool) {
	if turns, ok := c.delayed[o]; ok {
		return trace.Choice{Do: trace.Delay}, o.Passed < turns
	}
	if slices.Contains(o.Moves, trace.LateWrite) && c.IntN(8) == 0 { // it is seldom on offer
		return trace.Choice{Do: trace.LateWrite}, true
	}
	if len(o.Moves) == 0 || c.IntN(8) > 0 {
		return trace.Choice{}, false
	}
	move := o.Moves[c.IntN(len(o.Moves))]
	if move == trace.Crash && c.IntN(4) > 0 {
		move = trace.Delay
	}
	if move == trace.Delay {
		c.delayed[o] = 1 + c.IntN(12)
	}
	return trace.Choice{Do: move}, true
}

func chaotic(seed uint64) story.Request {
	return story.Request{
		Plan: trace.Plan{Seed: seed}, Strategy: chaos{rand.New(rand.NewPCG(seed, 0)), map[*trace.Offer]int{}},
		Stable: func(name string) bool { return !strings.Contains(name, "-") }, Patience: 2,
	}
}

// transcript spells out all of a run, down to times, UIDs and resourceVersions.
func transcript(t *testing.T, run *trace.Run) []string {
	t.Helper()
	if run.Err != nil || run.Violation != nil {
		t.Fatalf("seed %d: %v %v", run.Plan.Seed, run.Err, run.Violation)
	}
	var lines []string
	for _, e := range run.History {
		line := fmt.Sprintln(e.At, e.Actor, e.Verb, e.Key, e.Site, e.Failure, e.Stale, e.Moves, e.Text)
		for _, obj := range e.Seen {
			line += fmt.Sprintln(obj.GetUID(), obj.GetResourceVersion())
		}
		for _, c := range e.Changes {
			line += fmt.Sprintln(c.Key, leaves.Of(c.New, nil))
		}
		lines = append(lines, line)
	}
	return lines
}

func wantSame(t *testing.T, what string, want, got []string) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("%s differs at action %d, after\n%s\nwant %sgot  %s",
				what, i, strings.Join(want[max(i-5, 0):i], ""), want[i], got[i])
		}
	}
	if len(want) != len(got) {
		t.Fatalf("%s has %d actions, want %d", what, len(got), len(want))
	}
}

func TestTheSameSeedGivesTheSameTrace(t *testing.T) {
	runner := newRunner(operator(4, 0), "a", "b", "c", "d")
	moves := map[trace.Move]int{}
	for seed := range uint64(*repeats) {
		first := runner.Run(chaotic(seed + 1))
		want := transcript(t, first)
		wantSame(t, fmt.Sprint("seed ", seed+1), want, transcript(t, runner.Run(chaotic(seed+1))))

		replay := chaotic(seed + 1)
		replay.Plan, replay.Strategy = first.Plan, nil
		wantSame(t, fmt.Sprint("the replay of seed ", seed+1), want, transcript(t, runner.Run(replay)))
		for _, c := range first.Plan.Choices {
			moves[c.Do]++
		}
	}
	for _, move := range []trace.Move{trace.Crash, trace.Delay, trace.NextStep, trace.ExpireWatch, trace.LateWrite} {
		if moves[move] == 0 {
			t.Errorf("no run had the move %s, so this shows nothing about it", move)
		}
	}
}

func TestOneSeedWithCrashesRepeats(t *testing.T) {
	runner := newRunner(operator(4, 0), "a", "b", "c", "d")
	seed := uint64(1)
	for !slices.ContainsFunc(runner.Run(chaotic(seed)).Plan.Choices, func(c trace.Choice) bool {
		return c.Do == trace.Crash
	}) {
		seed++
	}
	want := transcript(t, runner.Run(chaotic(seed)))
	for i := range *repeats {
		wantSame(t, fmt.Sprint("repeat ", i+1), want, transcript(t, runner.Run(chaotic(seed))))
	}
	if slices.Equal(want, transcript(t, runner.Run(chaotic(seed+1)))) {
		t.Error("another seed gives the same trace")
	}
}

func TestRunsLeaveNothingBehind(t *testing.T) {
	runner := newRunner(operator(2, 0), "a")
	measure := func(from, to int) (goroutines int, heap int64) {
		for seed := from; seed < to; seed++ {
			if run := runner.Run(chaotic(uint64(seed + 1))); run.Err != nil || len(run.Notes) > 0 {
				t.Fatalf("seed %d: %v %v", seed+1, run.Err, run.Notes)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only moves pooled buffers aside
		runtime.ReadMemStats(&stats)
		return runtime.NumGoroutine(), int64(stats.HeapAlloc)
	}
	goroutinesBefore, heapBefore := measure(0, 60)
	goroutines, heap := measure(60, 60+*leakRuns)
	t.Logf("after %d runs: %d goroutines (%d before), heap %d KiB (%d before)",
		*leakRuns, goroutines, goroutinesBefore, heap>>10, heapBefore>>10)
	// The goroutine that reported the last run may not have ended yet.
	if goroutines > goroutinesBefore+1 || heap > heapBefore+256<<10 {
		t.Error("runs leak")
	}
}

// BenchmarkRun times one owner with three children through create, resize and delete.
func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name          string
		poll, horizon time.Duration
	}{{"plain", 0, 20 * time.Minute}, {"idle-hours", 0, time.Hour}, {"polls-each-second", time.Second, time.Hour}} {
		b.Run(c.name, func(b *testing.B) {
			runner := newRunner(operator(1, c.poll))
			runner.Horizon = c.horizon
			var run *trace.Run
			for b.Loop() {
				if run = runner.Run(story.Request{Plan: trace.Plan{Seed: 1}, Patience: 2}); run.Err != nil {
					b.Fatal(run.Err)
				}
			}
			b.ReportMetric(float64(len(run.History)), "steps")
		})
	}
}
