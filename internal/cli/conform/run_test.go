package conform

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
)

func giving(statuses ...engine.Status) (cases []engine.Case) {
	leak := engine.Finding{Finding: findings.New(findings.Occurrence{Symptom: findings.Symptom{Check: "no-leaks"}}), Fails: true}
	for _, status := range statuses {
		result := engine.Result{Status: status, Text: "<script>]]>", Page: []byte(`"><script>`)}
		if status == engine.Failed {
			result.Findings = []engine.Finding{leak}
		}
		cases = append(cases, engine.Case{Name: "<b>\x1b", Run: func(context.Context, string, engine.Caller) engine.Result { return result }})
	}
	return cases
}

func run(ctx context.Context, cases ...engine.Case) Results {
	return Runner{Command: func(name, _ string) string { return "again " + name }, Progress: io.Discard}.Run(ctx, cases)
}

func TestOnlyAJudgedRunPasses(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	passing := giving(engine.Passed)[0]
	then := func(f func()) []engine.Case {
		return []engine.Case{passing, {Run: func(context.Context, string, engine.Caller) engine.Result {
			f()
			return engine.Result{Status: engine.Passed}
		}}}
	}
	for _, c := range []struct {
		cases []engine.Case
		want  string
	}{
		{giving(engine.Passed, engine.Inapplicable), "PASS: 1 passed, 1 not applicable;"},
		{giving(engine.Inapplicable), "NO VERDICT (nothing was checked)"},
		{giving(engine.Passed, engine.Unjudged, engine.Passed), "NO VERDICT: 2 passed, 1 error;"},
		{giving(engine.Failed, engine.Unjudged), "FAIL: 1 failed, 1 error;"},
		{giving(engine.Unjudged, engine.Passed), "NO VERDICT: 1 error, 1 not run;"},
		{then(func() { panic("bug") }), "NO VERDICT: 1 passed, 1 error;"},
		{append(then(interrupt), passing), "NO VERDICT: 2 passed, 1 not run;"},
	} {
		NewWithT(t).Expect(run(ctx, c.cases...).Summary()).To(HavePrefix(c.want))
	}
}

func TestReportsKeepTextAsText(t *testing.T) {
	g, results := NewWithT(t), run(t.Context(), giving(engine.Passed, engine.Failed, engine.Unjudged, engine.Inapplicable)...)

	var junit struct {
		Suite junitSuite `xml:"testsuite"`
	}
	data, err := results.JUnit()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(xml.Unmarshal(data, &junit)).To(Succeed())
	g.Expect([]int{junit.Suite.Tests, junit.Suite.Failures, junit.Suite.Errors, junit.Suite.Skipped}).To(Equal([]int{4, 1, 1, 1}))
	g.Expect(junit.Suite.Cases[1].Failure).To(Equal(&junitOutcome{"no-leaks", "<script>]]>"}))

	var doc map[string]any
	data, err = results.JSON()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &doc)).To(Succeed())
	g.Expect(doc).To(And(HaveKeyWithValue("version", 1.0), HaveKeyWithValue("status", "failed"), HaveKeyWithValue("cases", HaveLen(4))))

	g.Expect(results.HTML()).To(And(ContainSubstring("&lt;script&gt;"), Not(ContainSubstring("<script")), Not(ContainSubstring("<b>"))))

	var text bytes.Buffer
	results.Print(&text)
	g.Expect(text.String()).To(And(ContainSubstring(`<b>\x1b`), Not(ContainSubstring("\x1b"))))
}
