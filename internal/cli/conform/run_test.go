package conform

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/internal/engine/host"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func giving(statuses ...host.Status) (cases []scenarios.Case) {
	for _, status := range statuses {
		cases = append(cases, scenarios.Case{Name: "<b>\x1b", Run: func(t scenarios.T) {
			t.(host.Host).Conclude(host.Verdict{Status: status, Checks: []string{"no-leaks"}, Text: "<script>]]>", Page: []byte(`"><script>`)})
		}})
	}
	return cases
}

func run(ctx context.Context, cases ...scenarios.Case) Results {
	return Runner{Command: func(name, _ string) string { return "again " + name }, Progress: io.Discard}.Run(ctx, cases)
}

func TestOnlyAJudgedRunPasses(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	passing := giving(host.Passed)[0]
	then := func(f func(scenarios.T)) []scenarios.Case { return []scenarios.Case{passing, {Run: f}} }
	for _, c := range []struct {
		cases []scenarios.Case
		want  string
	}{
		{giving(host.Passed, host.Inapplicable), "PASS: 1 passed, 1 not applicable;"},
		{giving(host.Inapplicable), "NO VERDICT (nothing was checked)"},
		{giving(host.Passed, host.Unjudged, host.Passed), "NO VERDICT: 2 passed, 1 error;"},
		{giving(host.Failed, host.Unjudged), "FAIL: 1 failed, 1 error;"},
		{giving(host.Unjudged, host.Passed), "NO VERDICT: 1 error, 1 not run;"},
		{then(func(scenarios.T) {}), "NO VERDICT: 1 passed, 1 error;"},
		{then(func(t scenarios.T) { passing.Run(t); panic("bug") }), "NO VERDICT: 1 passed, 1 error;"},
		{then(func(t scenarios.T) { t.Cleanup(func() { t.Fatalf("late") }); passing.Run(t) }), "NO VERDICT: 1 passed, 1 error;"},
		{append(then(func(t scenarios.T) { passing.Run(t); interrupt() }), passing), "NO VERDICT: 2 passed, 1 not run;"},
	} {
		NewWithT(t).Expect(run(ctx, c.cases...).Summary()).To(HavePrefix(c.want))
	}
}

func TestReportsKeepTextAsText(t *testing.T) {
	g, results := NewWithT(t), run(t.Context(), giving(host.Passed, host.Failed, host.Unjudged, host.Inapplicable)...)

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
