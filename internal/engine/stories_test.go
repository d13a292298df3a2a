package engine_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/engine"
)

// The runs of a case that plays one story, in their order if they do not overlap. Two references come first.
const sampleRun, repeatedSampleRun, storyRun = 3, 4, 5

func createChild(ctx context.Context, c client.Client, w *sample.Widget) error {
	return client.IgnoreAlreadyExists(
		c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}))
}

// repairing gives the verdict on a program that does not watch its child. Before comes before each of its starts.
func repairing(t *testing.T, p *program, before func(ctx context.Context)) engine.Result {
	spec := engine.Spec{
		RealClock: true, Horizon: time.Second, StallTimeout: 2 * time.Second, Reset: func() { p.runs.Add(1) },
	}
	return runCase(t, "repair-deleted", spec, func(ctx context.Context, config *rest.Config) error {
		before(ctx)
		return p.start(ctx, config)
	})
}

func TestOneSlowStartLeavesTheStoriesWithoutAVerdict(t *testing.T) {
	t.Parallel()
	for name, slow := range map[string]int32{"sample": sampleRun, "repeat": repeatedSampleRun, "story": storyRun} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &program{apply: createChild}
			result := repairing(t, p, func(ctx context.Context) {
				if p.runs.Load() == slow {
					<-ctx.Done()
				}
			})
			NewWithT(t).Expect([]any{result.Status, result.Text}).
				To(HaveExactElements(engine.Unjudged, ContainSubstring("raise --start-timeout")))
		})
	}
}

func TestAStoryThatAShortRestMadeImpossibleIsPlayedAgain(t *testing.T) {
	t.Parallel()
	p := &program{}
	p.apply = func(ctx context.Context, c client.Client, w *sample.Widget) error {
		if p.runs.Load() == storyRun {
			time.Sleep(600 * time.Millisecond)
		}
		return createChild(ctx, c, w)
	}
	result := repairing(t, p, func(context.Context) {})
	NewWithT(t).Expect(result.Status).To(Equal(engine.Failed), result.Text)
}

func TestOnlyWritesThatGoOnIntoADeletedNamespaceFail(t *testing.T) {
	t.Parallel()
	for want, attempts := range map[engine.Status]int{engine.Passed: 1, engine.Failed: 1000} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			result := runCase(t, "delete-namespace", overlapping(2*time.Second), writingAfterDeletion(attempts))
			NewWithT(t).Expect(result.Status).To(Equal(want), result.Text)
		})
	}
}

// writingAfterDeletion returns a program that makes that many attempts to create a child once its namespace is gone.
func writingAfterDeletion(attempts int) start {
	return func(ctx context.Context, config *rest.Config) error {
		c, err := client.NewWithWatch(config, client.Options{Scheme: sample.Scheme()})
		if err != nil {
			return err
		}
		namespaces, err := c.Watch(ctx, &corev1.NamespaceList{})
		if err != nil {
			return err
		}
		go func() {
			for event := range namespaces.ResultChan() {
				for i := 0; event.Type == "DELETED" && i < attempts && ctx.Err() == nil; i++ {
					_ = createChild(ctx, c, sample.NewWidget(event.Object.(client.Object).GetName(), "late"))
					time.Sleep(400 * time.Millisecond)
				}
			}
		}()
		return (&program{apply: createChild}).start(ctx, config)
	}
}
