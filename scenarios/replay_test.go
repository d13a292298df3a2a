package scenarios_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func savedFile(t testing.TB, s scenarios.Scenario) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(s.Search.Dir, "*", "*"))
	if len(files) != 1 {
		t.Fatalf("want one saved file, got %v", files)
	}
	return files[0]
}

func TestTheReportTellsTheStoryInOrder(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if _, err := duplicating(ctx, c, w); err != nil {
			return ctrl.Result{}, err
		}
		return correct(ctx, c, w)
	})
	got := explore(t, s)
	wantFailure(t, got,
		"seatrial: check no-duplicates failed: Widget default/app has 2 Secrets",
		"History (run ", "   1  user ", "create Secret default/app-",
		"harness_test.go:", "^ STALE: the cache misses app-", "^ LATE",
		"Difference from the expected state:", "want 1 Secret, got 2 Secrets",
		"Replay:\n  SEATRIAL_REPLAY="+savedFile(t, s)+" go test ",
		"github.com/seatrial-dev/seatrial/scenarios -run='^TestTheReportTellsTheStoryInOrder$'")
}

func TestASavedFailureRunsFirstAndPassesOnceFixed(t *testing.T) {
	s := scenario(t, duplicating, scenarios.Create(widget), resize(2))
	explore(t, s)
	s.Search.Runs = 1 // too few to find it again
	wantFailure(t, explore(t, s), "check no-duplicates failed", "replayed from no-duplicates-")

	s.Setup, s.Search.Replay = setup(1, correct), savedFile(t, s)
	wantPass(t, explore(t, s), "is not reproduced", "never came up")

	s.Steps = steps{scenarios.Create(configOf(widget))}
	wantFailure(t, explore(t, s), "is for the steps")
}

// The file is one that the first release wrote. It must never be edited.
func TestAVersion1FileReplays(t *testing.T) {
	s := scenario(t, duplicating, scenarios.Create(widget), resize(2))
	s.Search.Replay = "testdata/version1.yaml"
	wantFailure(t, explore(t, s), "check no-duplicates failed", "^ EARLY", "^ STALE", "^ LATE")
}

func TestADamagedFileInTheCorpusFailsTheTest(t *testing.T) {
	s := scenario(t, correct)
	dir := filepath.Join(s.Search.Dir, t.Name())
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil ||
		os.Truncate(filepath.Join(dir, "version1.yaml"), 200) != nil {
		t.Fatal(err)
	}
	wantFailure(t, explore(t, s), "version1.yaml: damaged")
}

func TestFaultsCanBeLeftOut(t *testing.T) {
	s := scenario(t, duplicating)
	s.Search.Without = []string{"timeout-stored", "timeout-stored-later", "delay", "expire-watch"}
	wantPass(t, explore(t, s), "120 runs passed", "the search leaves out [timeout-stored ")
}

func TestShardsAndProcessesDivideTheRuns(t *testing.T) {
	s := scenario(t, correct)
	s.Search.Runs, s.Search.Shard = 43, "1/2"
	t.Run("shard", func(t *testing.T) { wantPass(t, explore(t, s), "23 runs passed") })

	s.Search.Shard, s.Search.Processes = "", 2
	t.Run("processes", func(t *testing.T) {
		if got := explore(t, s); os.Getenv("SEATRIAL_WORKER") == "" {
			wantPass(t, got, "43 runs passed")
		}
	})
	t.Run("found in either", func(t *testing.T) {
		s.Setup, s.Search.Runs = setup(1, duplicating), 120
		if got := explore(t, s); os.Getenv("SEATRIAL_WORKER") == "" {
			wantFailure(t, got, "check no-duplicates failed")
		}
	})
}

func FuzzCorrectController(f *testing.F) {
	f.Add(uint8(3), []byte("\x00\x00\x00\x00\x00\x81\x02\x83\x00\x84\x85\x00\x86"))
	scenario(f, correct, lifecycle...).Fuzz(f)
}

func TestGinkgo(t *testing.T) {
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.It("explores a (correct) controller", func(ginkgo.SpecContext) {
		scenario(t, correct, lifecycle...).Explore(ginkgo.GinkgoT())
	})
	ginkgo.It("finds a race, and it's $ure", func() {
		s := scenario(t, duplicating)
		if os.Getenv("SEATRIAL_REPLAY") != "" {
			s.Explore(ginkgo.GinkgoT())
		}
		var failure string
		s.Explore(failing{ginkgo.GinkgoT(), &failure})
		// The pasted command is run with this binary in place of go test.
		command := regexp.MustCompile(`go test .*/scenarios`).ReplaceAllLiteralString(
			failure[strings.LastIndex(failure, "SEATRIAL_REPLAY"):], os.Args[0]+" -test.run=TestGinkgo")
		output, err := exec.Command("sh", "-c", command).CombinedOutput()
		gomega.Expect(err).To(gomega.HaveOccurred())
		gomega.Expect(string(output)).To(gomega.And(gomega.ContainSubstring("replayed from no-duplicates-"),
			gomega.ContainSubstring("Ran 1 of 2 Specs")))
	})
	ginkgo.RunSpecs(t, "scenarios")
}

type failing struct {
	scenarios.T
	failure *string
}

func (f failing) Fatalf(format string, args ...any) { *f.failure = fmt.Sprintf(format, args...) }

func TestAFailedAssertionInAStepEndsTheRun(t *testing.T) {
	got := spy.Run(t, func(t spy.T) {
		scenario(t, correct, scenarios.Create(widget), scenarios.Do("assert", func(context.Context, client.Client) error {
			gomega.NewWithT(t).Expect(1).To(gomega.Equal(2))
			return nil
		})).Explore(t)
	})
	wantFailure(t, got, "to equal", "step 2 (assert", "failed assertion")
}

func TestSecretValuesAndMarkupReachNoOutput(t *testing.T) {
	const marker, markup = "hunter2-marker", "<script>alert(1)</script>\x1b[2J"
	secret := &corev1.Secret{
		ObjectMeta: configOf(widget).ObjectMeta, Data: map[string][]byte{"a": []byte(marker + "-a")},
		StringData: map[string]string{"b": marker + "-b"},
	}
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{"c":"` + marker + `-c"}}`}
	leaking := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		live := &corev1.Secret{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(w), live); err != nil || w.Status.Phase != "" {
			return ctrl.Result{}, err
		}
		ctrl.LoggerFrom(ctx).Info("read "+markup, "text", string(live.Data["a"]), "bytes", live.Data["b"], "secret", live)
		live.Data["a"] = append(live.Data["a"], "-again"...)
		if err := c.Update(ctx, live); err != nil {
			return ctrl.Result{}, fmt.Errorf("storing %s, %v or %x %s: %w",
				live.Data["a"], live.Data["b"], live.Data["b"], markup, err)
		}
		w.Status.Phase = markup + string(live.Data["a"])
		return ctrl.Result{}, c.Status().Update(ctx, w)
	}
	s := scenario(t, leaking, scenarios.Create(secret), scenarios.Create(widget))
	got := explore(t, s)
	wantFailure(t, got, "check same-outcome failed", "data.a: want <redacted>, got another value", `\x1b[2J`)

	page, errPage := os.ReadFile(regexp.MustCompile(`As a page: (.*)`).FindStringSubmatch(got.Failure)[1])
	file, errFile := os.ReadFile(savedFile(t, s))
	if errPage != nil || errFile != nil {
		t.Fatal(errPage, errFile)
	}
	wantInOrder(t, string(page), "&lt;script&gt;", "The controller's log", "read &lt;script&gt;")
	for name, text := range map[string]string{
		"report": got.Failure + got.Log, "page": string(page), "replay file": string(file),
	} {
		forms := []string{marker, "aHVudGVyMi1tYXJrZX", "68756e74657232", "104 117 110 116", "104,117,110,116", "\x1b"}
		if name == "page" {
			forms = append(forms, "<script")
		}
		for _, form := range forms {
			if i := strings.Index(text, form); i >= 0 {
				t.Errorf("the %s holds %q: %s", name, form, text[max(i-80, 0):min(i+40, len(text))])
			}
		}
	}
}
