package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// applying returns a process that applies a ConfigMap for each Widget that it hears of, and tries for a
// lease that it cannot have.
func applying(ctx context.Context, config *rest.Config) error {
	c, err := client.NewWithWatch(config, client.Options{Scheme: sample.Scheme()})
	if err != nil {
		return err
	}
	_ = c.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "nowhere", Name: "leader"}})
	events, err := c.Watch(ctx, &sample.WidgetList{})
	if err != nil {
		return err
	}
	for event := range events.ResultChan() {
		if w, ok := event.Object.(*sample.Widget); ok && event.Type == "ADDED" {
			owner := metav1ac.OwnerReference().WithAPIVersion("sample.seatrial.dev/v1").WithKind("Widget").
				WithName(w.Name).WithUID(w.UID)
			_ = c.Apply(ctx, corev1ac.ConfigMap(w.Name, w.Namespace).WithOwnerReferences(owner),
				client.FieldOwner("operator"))
		}
	}
	return nil
}

func runCase(t *testing.T, name string, spec engine.Spec, start func(context.Context, *rest.Config) error) engine.Result {
	spec.Cluster.Backend, spec.Cluster.Scheme, spec.Cluster.CRDs = backend.Sim,
		sample.Scheme(), []string{"../../fixtures/sample/crds"}
	spec.Processes = []scheduler.Process{{Name: "controller", Start: start}}
	widget := sample.NewWidget("default", "w")
	for _, c := range engine.Catalogue(spec, widget, story.Update(widget, func(w *sample.Widget) { w.Spec.Size++ })) {
		if c.Name == name {
			return c.Run(t.Context(), name, engine.Caller{Unstored: true})
		}
	}
	t.Fatalf("there is no case %s", name)
	return engine.Result{}
}

func TestAnApplyThatCreatesNeedsTheRightToCreate(t *testing.T) {
	with := func(verbs string) engine.Result {
		file := filepath.Join(t.TempDir(), "role.yaml")
		role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, rules: [
			{apiGroups: [sample.seatrial.dev], resources: [widgets], verbs: [watch]},
			{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]},
			{apiGroups: [""], resources: [configmaps], verbs: [` + verbs + `]}]}`
		if err := os.WriteFile(file, []byte(role), 0o600); err != nil {
			t.Fatal(err)
		}
		return runCase(t, "rbac", engine.Spec{Cluster: backend.Options{RBAC: []string{file}}}, applying)
	}
	g, granted := NewWithT(t), with("create, patch, delete")
	g.Expect(granted.Status).To(Equal(engine.Passed), granted.Text)
	g.Expect(strings.Join(granted.Notes, "\n")).To(And(
		ContainSubstring("never used: delete on configmaps"),
		MatchRegexp(`create leases.* nowhere are answered with 404`)))
	g.Expect(with("patch").Text).To(ContainSubstring("do not let it create configmaps"))
}

func TestAnOperatorThatWatchesLateGetsNoVerdict(t *testing.T) {
	spec := engine.Spec{RealClock: true, Horizon: 100 * time.Millisecond, StallTimeout: 500 * time.Millisecond}
	result := runCase(t, "ownership", spec, func(ctx context.Context, config *rest.Config) error {
		c, err := client.New(config, client.Options{})
		if err == nil {
			err = c.List(ctx, &coordinationv1.LeaseList{})
		}
		return err
	})
	NewWithT(t).Expect([]any{result.Status, result.Text}).
		To(ConsistOf(engine.Unjudged, ContainSubstring("raise --start-timeout")))
}

// retryingLate returns a process that works on each Widget that it hears of, and after an error
// waits for longer than the horizon.
func retryingLate(
	work func(context.Context, client.Client, *sample.Widget) error,
) func(context.Context, *rest.Config) error {
	return func(ctx context.Context, config *rest.Config) error {
		c, err := client.NewWithWatch(config, client.Options{Scheme: sample.Scheme()})
		if err != nil {
			return err
		}
		events, err := c.Watch(ctx, &sample.WidgetList{})
		if err != nil {
			return err
		}
		for event := range events.ResultChan() {
			for w, ok := event.Object.(*sample.Widget); ok && ctx.Err() == nil && work(ctx, c, w) != nil; {
				time.Sleep(2500 * time.Millisecond)
			}
		}
		return nil
	}
}

func TestARunThatWouldFailWaitsForALateRetry(t *testing.T) {
	t.Parallel()
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w"}}
	patient := retryingLate(func(ctx context.Context, c client.Client, _ *sample.Widget) error {
		return client.IgnoreAlreadyExists(c.Create(ctx, config.DeepCopy()))
	})
	result := engine.Explore(t.Context(), engine.Spec{
		Cluster:   backend.Options{Backend: backend.Sim, Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Processes: []scheduler.Process{{Name: "controller", Start: patient}},
		Steps: []story.Draft{
			story.Inject(faults.On(faults.Create, config).Times(1).ServerError()),
			story.Create(sample.NewWidget("default", "w")),
			story.Draft(scenarios.Expect(config, HaveField("Name", "w"))),
		},
		RealClock: true, Horizon: 700 * time.Millisecond, Once: true, Caller: engine.Caller{Unstored: true},
	})
	NewWithT(t).Expect(result.Status).To(Equal(engine.Passed), result.Text)
}

func TestADerivedStoryWaitsForALateRetry(t *testing.T) {
	t.Parallel()
	observe := func(ctx context.Context, c client.Client, w *sample.Widget) error {
		config := corev1ac.ConfigMap(w.Name, w.Namespace).WithData(map[string]string{"size": fmt.Sprint(w.Spec.Size)})
		if err := c.Apply(ctx, config, client.FieldOwner("operator")); err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d}}`, w.Generation)
		return c.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, patch))
	}
	spec := engine.Spec{RealClock: true, Horizon: 700 * time.Millisecond}
	result := runCase(t, "observed-generation", spec, retryingLate(observe))
	NewWithT(t).Expect(result.Status).To(Equal(engine.Passed), result.Text)
}

// overlapping returns the settings of a program whose runs need not wait for those of other tests.
func overlapping(horizon time.Duration) engine.Spec {
	return engine.Spec{RealClock: true, Pool: scheduler.NewPool(8), Horizon: horizon}
}

type start = func(context.Context, *rest.Config) error

// proxied has a process reach the cluster as a program of its own does.
func proxied(process start) start {
	return func(ctx context.Context, config *rest.Config) error {
		proxy, err := inject.NewProxy(config, func(rt http.RoundTripper) http.RoundTripper { return rt })
		if err != nil {
			return err
		}
		defer proxy.Close()
		return process(ctx, proxy.Config())
	}
}

// electing returns a program that begins to work once it has made its lease, which it never renews or takes over.
func electing() start {
	return proxied(func(ctx context.Context, config *rest.Config) error {
		c, err := client.New(config, client.Options{})
		if err != nil {
			return err
		}
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "leader"}}
		if c.Create(ctx, lease) != nil {
			<-ctx.Done()
			return nil
		}
		return (&program{retry: time.Millisecond}).start(ctx, config)
	})
}

func TestAProgramsCreateKeepsTheNameThatReplayFilesGiveIt(t *testing.T) {
	t.Parallel()
	p := &program{apply: createChild}
	g, spec := NewWithT(t), p.spec()
	spec.Processes[0].Start, spec.Steps = proxied(p.start), []story.Draft{story.Create(sample.NewWidget("default", "w"))}
	spec.Search = engine.Search{Derive: []string{"off"}, StopAtFirst: true}
	result := engine.Explore(t.Context(), spec)
	g.Expect(result.Findings).To(HaveLen(1), result.Text)
	g.Expect(result.Findings[0].Plan.Choices).To(ConsistOf(HaveField("Name", "create ConfigMap in default")))
	g.Expect(result.Text).To(ContainSubstring("create ConfigMap default/w"))
}

func TestALeaseThatWasNeverRenewedGoesWithItsHolder(t *testing.T) {
	t.Parallel()
	result := runCase(t, "resync", overlapping(700*time.Millisecond), electing())
	NewWithT(t).Expect(result.Status).To(Equal(engine.Passed), result.Text)
}
