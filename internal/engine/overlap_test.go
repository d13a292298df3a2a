package engine_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A program stands for an operator in another process. It keeps a ConfigMap and a Secret for each Widget.
type program struct {
	// retry is how long it waits after an error. With 0 it never tries again.
	retry time.Duration
	runs  atomic.Int32
	// apply, if not nil, writes the child in place of [applyChild].
	apply func(context.Context, client.Client, *sample.Widget) error
}

func (p *program) start(ctx context.Context, config *rest.Config) error {
	c, err := client.NewWithWatch(config, client.Options{Scheme: sample.Scheme()})
	if err != nil {
		return err
	}
	events, err := c.Watch(ctx, &sample.WidgetList{})
	if err != nil {
		return err
	}
	apply := p.apply
	if apply == nil {
		apply = applyChild
	}
	for event := range events.ResultChan() {
		w, ok := event.Object.(*sample.Widget)
		for ok && event.Type != "DELETED" && ctx.Err() == nil && apply(ctx, c, w) != nil && p.retry > 0 {
			time.Sleep(p.retry)
		}
	}
	return nil
}

// applyChild writes the ConfigMap for a Widget of size 1, and the Secret for any other.
func applyChild(ctx context.Context, c client.Client, w *sample.Widget) error {
	var child runtime.ApplyConfiguration = corev1ac.Secret(w.Name, w.Namespace)
	if w.Spec.Size == 1 {
		child = corev1ac.ConfigMap(w.Name, w.Namespace)
	}
	return c.Apply(ctx, child, client.FieldOwner("operator"))
}

func (p *program) spec() engine.Spec {
	return engine.Spec{
		Cluster:   backend.Options{Backend: backend.Sim, Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Processes: []scheduler.Process{{Name: "controller", Start: p.start}},
		RealClock: true, Pool: scheduler.NewPool(8), Horizon: time.Second, RetryWait: 3 * time.Second,
		Caller: engine.Caller{Unstored: true}, Reset: func() { p.runs.Add(1) },
	}
}

// resize explores a Widget's creation and growth under server errors.
func (p *program) resize(t *testing.T) engine.Result {
	w, spec := sample.NewWidget("default", "w"), p.spec()
	w.Spec.Size = 1
	spec.Steps = []story.Draft{story.Create(w), story.Update(w, func(w *sample.Widget) { w.Spec.Size = 2 })}
	spec.Search = engine.Search{Derive: []string{"off"}, Without: []string{string(trace.CrashAfter)}}
	return engine.Explore(t.Context(), spec)
}

func TestCasesThatOverlapShareTheRunsOfTheCreation(t *testing.T) {
	t.Parallel()
	g, p := NewWithT(t), &program{retry: time.Millisecond}
	var cases sync.WaitGroup
	for _, c := range engine.Catalogue(p.spec(), sample.NewWidget("default", "w")) {
		for i := 0; i < 4 && c.Name == "create"; i++ {
			cases.Go(func() {
				result := c.Run(t.Context(), c.Name, engine.Caller{Unstored: true})
				g.Expect([]any{result.Status, result.Runs}).To(Equal([]any{engine.Passed, 2}), result.Text)
			})
		}
	}
	cases.Wait()
	g.Expect(p.runs.Load()).To(BeEquivalentTo(2))
}

func TestARunWaitsForALateRetryWithoutBeingMadeAgain(t *testing.T) {
	t.Parallel()
	g, p := NewWithT(t), &program{retry: 1500 * time.Millisecond}
	result := p.resize(t)
	g.Expect(result.Status).To(Equal(engine.Passed), result.Text)
	g.Expect(result.Coverage.Swept).To(BeNumerically(">=", 4))
	const measuring, late = 2, 2 // one run measures the pause after each step, and one has each write retried late
	g.Expect(p.runs.Load()).To(BeNumerically("<", result.Runs+measuring+late))
}

func TestAFailureAfterOneStepHidesNoFaultAfterTheNext(t *testing.T) {
	t.Parallel()
	result := (&program{}).resize(t)
	var kinds []string
	for _, f := range result.Findings {
		kinds = append(kinds, f.Causes[0].Kind)
		NewWithT(t).Expect(f.Plan.Choices).To(HaveLen(1))
	}
	NewWithT(t).Expect(kinds).To(ConsistOf("ConfigMap", "Secret"), result.Text)
}

func TestADifferenceThatLaterReferencesExplainHidesNoFaultAfterIt(t *testing.T) {
	t.Parallel()
	var changed atomic.Bool // stands for a change in the world between the first references and the later ones
	p := &program{retry: time.Millisecond, apply: func(ctx context.Context, c client.Client, w *sample.Widget) error {
		if w.Spec.Size != 1 {
			err := applyChild(ctx, c, w)
			if err != nil && c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.Secret{}) == nil {
				// The bug shows only after a lost reply, which shares a run with the ConfigMap's.
				return c.Apply(ctx, corev1ac.Secret("second", w.Namespace), client.FieldOwner("operator"))
			}
			return err
		}
		child := corev1ac.ConfigMap(w.Name, w.Namespace).WithData(map[string]string{"new": fmt.Sprint(changed.Load())})
		err := c.Apply(ctx, child, client.FieldOwner("operator"))
		changed.CompareAndSwap(false, err != nil)
		return err
	}}
	g, result := NewWithT(t), p.resize(t)
	g.Expect(result.Findings).To(HaveLen(1), result.Text)
	g.Expect(result.Findings[0].Causes[0].Kind).To(Equal("Secret"))
}

func TestTheRunsThatAStoryBeginsEarlyAreThoseThatItNeeds(t *testing.T) {
	t.Parallel()
	g, p, w := NewWithT(t), &program{retry: time.Millisecond}, sample.NewWidget("default", "w")
	grow := story.Update(w, func(w *sample.Widget) { w.Spec.Size = 2 })
	for _, c := range engine.Catalogue(p.spec(), w, grow) {
		if c.Name == string(trace.StoryDeleteOrphan) {
			result := c.Run(t.Context(), c.Name, engine.Caller{Unstored: true})
			g.Expect(result.Status).To(Equal(engine.Passed), result.Text)
		}
	}
	const references, samples, stories = 2, 2, 1
	g.Expect(p.runs.Load()).To(BeEquivalentTo(references + samples + stories))
}

// The time counts as a value that varies only if the runs without faults have seen different seconds.
func TestTheTimeOfDayIsNoFindingThoughRunsOverlap(t *testing.T) {
	t.Parallel()
	p := &program{retry: time.Millisecond, apply: func(ctx context.Context, c client.Client, w *sample.Widget) error {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
			since := cmp.Or(child.Data["since"], fmt.Sprint(time.Now().Unix()))
			child.Data = map[string]string{"since": since, "size": fmt.Sprint(w.Spec.Size)}
			return controllerutil.SetControllerReference(w, child, c.Scheme())
		})
		return err
	}}
	w, spec := sample.NewWidget("default", "w"), p.spec()
	spec.Search.Runs = 5
	for _, c := range engine.Catalogue(spec, w, story.Update(w, func(w *sample.Widget) { w.Spec.Size++ })) {
		if c.Name == "faults" || c.Name == string(trace.StoryUpdate) {
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				result := c.Run(t.Context(), c.Name, engine.Caller{Unstored: true})
				NewWithT(t).Expect([]any{result.Status, result.Findings}).
					To(HaveExactElements(engine.Passed, BeEmpty()), result.Text)
			})
		}
	}
}

func TestNoRunWaitsForARetryThatCouldNotHelp(t *testing.T) {
	t.Parallel()
	p := &program{retry: time.Millisecond, apply: func(ctx context.Context, c client.Client, w *sample.Widget) error {
		login := corev1ac.Secret(w.Name, w.Namespace).WithStringData(map[string]string{"password": rand.Text()})
		return c.Apply(ctx, login, client.FieldOwner("operator"))
	}}
	spec := p.spec()
	spec.Steps, spec.RetryWait = []story.Draft{story.Create(sample.NewWidget("default", "w"))}, time.Hour
	spec.Search = engine.Search{Derive: []string{"off"}}
	NewWithT(t).Expect(engine.Explore(t.Context(), spec).Text).To(ContainSubstring("is overwritten with a new one"))
}
