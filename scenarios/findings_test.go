package scenarios_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// headlines returns the check, harm and kind of each finding, in order.
func headlines(r scenarios.Result) (lines []string) {
	for _, f := range r.Findings {
		lines = append(lines, strings.Join([]string{
			map[bool]string{true: "advice", false: "fails"}[f.Advice], f.Check, f.Harm, f.Kind,
		}, " "))
	}
	return lines
}

// both makes one pass of two.
func both(first, second pass) pass {
	return func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if result, err := first(ctx, c, w); err != nil {
			return result, err
		}
		return second(ctx, c, w)
	}
}

var (
	leaking = creating(func(w *sample.Widget) client.Object { return configOf(w) })
	brief   = steps{scenarios.Create(widget), scenarios.Delete(widget)}
)

// leavingANote never removes the annotation that it sets after an error.
func leavingANote(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	result, err := correct(ctx, c, w.DeepCopy())
	if err != nil {
		_ = c.Patch(ctx, w, client.RawPatch("application/merge-patch+json",
			[]byte(`{"metadata":{"annotations":{"failed":"once"}}}`)))
	}
	return result, err
}

func TestOneSearchReportsEveryFindingWorstFirst(t *testing.T) {
	g, s := NewWithT(t), scenario(t, both(duplicating, leaking), brief...)
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	g.Expect(headlines(got)).
		To(Equal([]string{"fails no-duplicates duplicated Secret", "fails no-leaks leaked ConfigMap"}), got.Text)
	g.Expect(got.Text[strings.LastIndex(got.Text, "\n"):]).To(HavePrefix("\nseatrial: 2 findings in 120 runs"))
	g.Expect(got.Findings[0]).To(And(HaveField("File", HaveSuffix("harness_test.go")), HaveField("Lasting", true),
		HaveField("After", ContainElement(HavePrefix("a lost reply to create Secret in ")))))
	for _, f := range got.Findings {
		replay := s
		replay.Search.Replay = f.Replay
		g.Expect(replay.Evaluate(t.Context(), scenarios.Exploring).Findings).
			To(ConsistOf(HaveField("Sentence", f.Sentence)))
	}

	s.Search = scenarios.Search{StopAtFirst: true}
	g.Expect(headlines(s.Evaluate(t.Context(), scenarios.Exploring))).
		To(Equal([]string{"fails no-leaks leaked ConfigMap"}))
	g.Expect("testdata/seatrial").NotTo(BeAnExistingFile())
}

func panicHere()  { panic("here") }
func panicThere() { panic("there") }

func TestAnAcceptedPanicHidesNoOther(t *testing.T) {
	afterAnError := func(fail func()) func(ctrl.Manager) error {
		return setup(1, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			result, err := correct(ctx, c, w)
			if apierrors.IsInternalError(err) {
				fail()
			}
			return result, err
		})
	}
	s := scenario(t, nil)
	s.Setup, s.Search.Accept = afterAnError(panicHere), true
	wantPass(t, explore(t, s), "accepted: panic at")
	s.Search.Accept = false
	wantPass(t, explore(t, s), "occurred again")
	s.Setup = afterAnError(panicThere)
	wantFailure(t, explore(t, s), "check no-panic failed", "there")
}

func TestOnlyNewFindingsFailOnceSomeAreAccepted(t *testing.T) {
	s := scenario(t, duplicating, brief...)
	s.Search.Accept = true
	wantPass(t, explore(t, s), "added 1 finding to", "accepted.yaml")
	s.Search.Accept, s.Search.Seed = false, 2
	wantPass(t, explore(t, s), "1 accepted finding in")

	s.Setup = setup(1, both(leaking, duplicating))
	got := explore(t, s)
	wantFailure(t, got, "check no-leaks failed", "seatrial: 1 finding in")

	s.Setup, s.Steps, s.Search.Runs = setup(1, correct), brief[:1], 0
	wantPass(t, explore(t, s), "the accepted finding of no-duplicates at", "accepted.yaml:5 no longer occurs")

	s.Setup, s.Search.Accept = setup(1, func(context.Context, client.Client, *sample.Widget) (ctrl.Result, error) {
		panic("always")
	}), true
	wantFailure(t, explore(t, s), "check no-panic failed", "cannot be accepted")

	if err := os.WriteFile(filepath.Join(s.Search.Dir, "accepted.yaml"),
		[]byte("version: 1\naccepted: [{check: noleaks}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, explore(t, s), `accepted.yaml: line 2: "noleaks" is not a check`)
}

func TestAdviceFailsOnlyAStrictSearch(t *testing.T) {
	s := scenario(t, leavingANote)
	wantPass(t, explore(t, s), "runs passed",
		"seatrial: check same-outcome advises: Widget default/app is left with metadata.annotations.failed",
		"seatrial: 1 finding in")
	if left, _ := os.ReadDir(s.Search.Dir); len(left) > 0 {
		t.Errorf("a test that passed left %v in the source tree", left)
	}
	t.Setenv("SEATRIAL_STRICT", "1")
	wantFailure(t, explore(t, s), "seatrial: check same-outcome failed", "[cosmetic, lasting; after ")
}

func TestADeclaredEndIsNoFinding(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if w.Status.Phase == "NeedsAPerson" {
			return ctrl.Result{}, nil
		}
		if err := c.Create(ctx,
			&corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}); client.IgnoreAlreadyExists(err) == nil {
			return ctrl.Result{}, nil
		}
		w.Status.Phase = "NeedsAPerson"
		return ctrl.Result{}, c.Status().Update(ctx, w)
	})
	wantFailure(t, explore(t, s), "check same-outcome failed")
	s.Ends = []scenarios.End{scenarios.StopsWith(widget, HaveField("Status.Phase", "NeedsAPerson"))}
	wantPass(t, explore(t, s), "runs passed")
}

func TestTheShardsOfASearchMergeIntoItsResult(t *testing.T) {
	g, s := NewWithT(t), scenario(t, both(duplicating, leaking), brief...)
	s.Search.Results = t.TempDir()
	for _, s.Search.Shard = range []string{"0/3", "1/3", "2/3"} {
		s.Search.Dir = t.TempDir()
		s.Evaluate(t.Context(), scenarios.Exploring)
	}
	files, _ := filepath.Glob(filepath.Join(s.Search.Results, "*"))
	var shards []engine.Shard
	for _, file := range slices.Backward(files) {
		shard, err := engine.ReadShard(file)
		g.Expect(err).NotTo(HaveOccurred())
		shards = append(shards, shard)
	}
	merged := engine.Merge(shards)
	g.Expect(merged.Checks()).To(Equal([]string{"no-duplicates", "no-leaks"}))
	g.Expect(merged.Text).To(ContainSubstring("seatrial: 2 findings in"))

	shards[0].Findings, shards[0].Status = nil, engine.Passed
	g.Expect(engine.Merge(shards[:1])).
		To(And(HaveField("Status", engine.Unjudged), HaveField("Text", ContainSubstring("no result of shard 0/3"))))
}

func TestTheManagersOptionsCanBeMadeAtEachStart(t *testing.T) {
	s, starts := scenario(t, correct, scenarios.Create(widget), scenarios.Restart()), 0
	s.NewManager = func() ctrl.Options { starts++; return ctrl.Options{} }
	if wantPass(t, run(t, s)); starts != 2 {
		t.Errorf("the options were made %d times for two starts", starts)
	}
}
