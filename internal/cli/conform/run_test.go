package conform

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/internal/cli/operator"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
)

const hostile = "<script>]]> [a](b)\n\n# c"

func verdict(status engine.Status) engine.Result {
	result := engine.Result{Status: status, Text: hostile, Page: []byte(`"><script>`)}
	if status == engine.Failed {
		result.Findings = []engine.Finding{{
			Finding: findings.New(findings.Occurrence{Symptom: findings.Symptom{Check: "no-leaks"}}),
			Fails:   true, Sentence: hostile, Text: hostile,
		}}
	}
	return result
}

// A fakeLane gives the verdicts of a function.
type fakeLane func(context.Context, order) engine.Result

func (l fakeLane) run(ctx context.Context, o order, _ func(string)) engine.Result {
	return l(ctx, o)
}
func (fakeLane) close() {}

func runIn(ctx context.Context, job Job, lanes int, names []string, l fakeLane) Results {
	r := &runner{job: job, lanes: lanes, display: newDisplay(io.Discard, len(names)), newLane: func() lane { return l }}
	defer r.display.close()
	return r.run(ctx, names)
}

// giving runs a case for each status, in order.
func giving(ctx context.Context, statuses ...engine.Status) Results {
	next := -1
	return runIn(ctx, Job{}, 1, slices.Repeat([]string{"<b>\x1b"}, len(statuses)),
		func(context.Context, order) engine.Result {
			next++
			return verdict(statuses[next])
		})
}

func TestOnlyAJudgedRunPasses(t *testing.T) {
	g := NewWithT(t)
	for want, statuses := range map[string][]engine.Status{
		"PASS: 1 passed, 1 not applicable;": {engine.Passed, engine.Inapplicable},
		"NO VERDICT (nothing was checked)":  {engine.Inapplicable},
		"NO VERDICT: 2 passed, 1 error;":    {engine.Passed, engine.Unjudged, engine.Passed},
		"FAIL: 1 failed, 1 error;":          {engine.Failed, engine.Unjudged},
		"NO VERDICT: 1 error, 1 not run;":   {engine.Unjudged, engine.Passed},
	} {
		g.Expect(giving(t.Context(), statuses...).Summary()).To(HavePrefix(want))
	}

	ctx, interrupt := context.WithCancel(t.Context())
	g.Expect(runIn(ctx, Job{}, 1, []string{"a", "b"}, func(context.Context, order) engine.Result {
		interrupt()
		return verdict(engine.Passed)
	}).Summary()).To(HavePrefix("NO VERDICT: 1 passed, 1 not run;"))

	panicking := engine.Case{Run: func(context.Context, string, engine.Caller) engine.Result { panic("bug") }}
	g.Expect(play(t.Context(), panicking, engine.Caller{}).Status).To(Equal(engine.Unjudged))
}

func TestCopiesOfAnOperatorAreNotBlamedForEachOther(t *testing.T) {
	names := []string{"create", "rbac", "update", "recreate"}
	for name, c := range map[string]struct {
		beside, alone engine.Status
		portTaken     bool
		want          string
		// lone is how many cases must run alone.
		lone int32
	}{
		"independent":    {engine.Passed, engine.Failed, false, "PASS: 4 passed", 0},
		"a real bug":     {engine.Failed, engine.Failed, false, "FAIL: 4 failed", 1},
		"a shared cloud": {engine.Failed, engine.Passed, false, "PASS: 4 passed", 5},
		"a fixed port":   {engine.Unjudged, engine.Passed, true, "PASS: 4 passed", 4},
	} {
		job := Job{Operator: &operator.Options{}, Dir: t.TempDir()}
		var lone atomic.Int32
		results := runIn(t.Context(), job, 3, names, func(ctx context.Context, o order) engine.Result {
			if o.Copies == 1 {
				lone.Add(1)
				return verdict(c.alone)
			}
			if c.portTaken && os.WriteFile(job.crowded(), nil, 0o600) == nil {
				<-ctx.Done()
			}
			return verdict(c.beside)
		})
		NewWithT(t).Expect([]any{results.Summary(), lone.Load()}).To(ConsistOf(HavePrefix(c.want), c.lone), name)
	}
}

func TestATerminalShowsWhatIsRunning(t *testing.T) {
	var screen bytes.Buffer
	d := &display{out: &screen, total: 2, began: time.Now(), width: func() int { return 80 }, told: map[string]bool{}}
	end := d.begin("faults")
	d.finish(Result{Name: "create", Result: verdict(engine.Failed)})
	end()
	NewWithT(t).Expect(screen.String()).
		To(MatchRegexp(
			`0 of 2 cases done, running faults\r +\r\[1/2\] create: failed .*\n  Fails: no-leaks.*\n.*1 of 2.*\r +\r$`))
}

func TestReportsKeepTextAsText(t *testing.T) {
	g, results := NewWithT(t), giving(t.Context(), engine.Passed, engine.Failed, engine.Unjudged, engine.Inapplicable)

	var junit struct {
		Suite junitSuite `xml:"testsuite"`
	}
	data, err := results.JUnit()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(xml.Unmarshal(data, &junit)).To(Succeed())
	g.Expect([]int{junit.Suite.Tests, junit.Suite.Failures, junit.Suite.Errors, junit.Suite.Skipped}).
		To(Equal([]int{4, 1, 1, 1}))
	g.Expect(junit.Suite.Cases[1].Failure).To(Equal(&junitOutcome{"no-leaks: <script>]]> [a](b)", hostile}))

	var doc map[string]any
	data, err = results.JSON()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &doc)).To(Succeed())
	g.Expect(doc).To(And(HaveKeyWithValue("version", 1.0),
		HaveKeyWithValue("status", "failed"), HaveKeyWithValue("cases", HaveLen(4))))

	g.Expect(results.HTML()).
		To(And(ContainSubstring("&lt;script&gt;"), Not(ContainSubstring("<script")), Not(ContainSubstring("<b>"))))

	g.Expect(results.Markdown()).
		To(And(ContainSubstring("&lt;script&gt;"), Not(ContainSubstring("<script")), Not(ContainSubstring("\n# c"))))

	parent, _ := filepath.Abs("..")
	var sarif struct{ Runs []sarifRun }
	data, err = results.SARIF(Sources{Root: parent, Fallback: "a sample.yaml"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &sarif)).To(Succeed())
	g.Expect(sarif.Runs[0].Invocations[0].Successful).To(BeFalse())
	g.Expect(sarif.Runs[0].Results).
		To(HaveExactElements(And(HaveField("Level", "error"), HaveField("Message.Text", ContainSubstring(`[a\](b)`)))))
	g.Expect(sarif.Runs[0].Results[0].Locations[0].Physical.Artifact.URI).To(Equal("conform/a%20sample.yaml"))

	var text bytes.Buffer
	results.Print(&text)
	g.Expect(text.String()).To(And(ContainSubstring(`<b>\x1b`), Not(ContainSubstring("\x1b"))))
}
