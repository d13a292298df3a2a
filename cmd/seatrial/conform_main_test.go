package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const projectDir = "../../internal/cli/project/testdata/operator"

// conformingMain runs conform on the main package of the project in testdata.
func conformingMain(t *testing.T, replays string, flags ...string) (int, string) {
	return invoke(t.Context(), slices.Concat([]string{
		"conform", "--backend=sim", "--main", projectDir + "/cmd", "--install",
		projectDir + "/config/default", "--install", sampleCRDs,
		"--object", projectDir + "/config/samples", "--replay-dir", replays, "--runs=40",
	}, flags)...)
}

// The subtests share one build, and so one test.
func TestConformRunsAnOperatorsOwnMain(t *testing.T) {
	t.Parallel()
	forgetful := []string{"--case=faults", "--", "run", "--manner=forgetful"}

	t.Run("a sound one passes", func(t *testing.T) {
		g, replays := NewWithT(t), t.TempDir()
		status, output := conformingMain(t, replays, "--case=faults", "--case=rbac", "--processes=2")
		g.Expect(status).To(BeZero(), output)
		g.Expect(output).To(And(ContainSubstring("Its arguments: run --quiet --manner=sound"),
			MatchRegexp(`faults +passed +\d\d`)))
		g.Expect(os.ReadDir(replays)).To(BeEmpty())
	})

	t.Run("flags choose the stories, and let advice fail", func(t *testing.T) {
		g := NewWithT(t)
		status, output := conformingMain(t, t.TempDir(), "--case=derived", "--derive=edit", "--exclude=spec.size")
		g.Expect([]any{status, output}).To(ConsistOf(0, ContainSubstring("of 5 fields")))

		status, output = conformingMain(t, t.TempDir(), "--case=derived", "--derive=rollout-held")
		g.Expect([]any{status, output}).To(ConsistOf(0, ContainSubstring("check honest-status advises")))
		g.Expect(output).NotTo(MatchRegexp(`user .* main.go:`), "Seatrial's steps have no line of the operator's")
		status, output = conformingMain(t, t.TempDir(), "--case=derived", "--derive=rollout-held", "--strict")
		g.Expect([]any{status, output}).To(ConsistOf(checkFailed, ContainSubstring("check honest-status failed")))
	})

	t.Run("a pipe reaches every process", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("a pipe has no path")
		}
		g := NewWithT(t)
		from, to, err := os.Pipe()
		g.Expect(err).NotTo(HaveOccurred())
		defer from.Close()
		_, err = to.WriteString("spec: {size: 2}")
		g.Expect(errors.Join(err, to.Close())).To(Succeed())
		status, output := conformingMain(t, t.TempDir(), "--case=update", fmt.Sprint("--update=/dev/fd/", from.Fd()))
		g.Expect([]any{status, output}).To(ConsistOf(0, MatchRegexp(`update +passed`)))
	})

	t.Run("one that calls into its Pods is judged without them", func(t *testing.T) {
		for _, jobs := range []string{"--jobs=run", "--jobs=succeed"} {
			status, output := conformingMain(t, t.TempDir(), "--case=faults", "--case=rbac", jobs,
				"--", "run", "--manner=inquisitive")
			NewWithT(t).Expect([]any{status, output}).To(ConsistOf(0, ContainSubstring("no Pod is started")), jobs)
		}
	})

	t.Run("Jobs finish if asked to", func(t *testing.T) {
		g, file := NewWithT(t), filepath.Join(t.TempDir(), "job.yaml")
		g.Expect(os.WriteFile(file, []byte(`{explore: false, steps: [
			{create: {apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: w}}},
			{create: {apiVersion: batch/v1, kind: Job, metadata: {name: j},
				spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}},
			{expect: {object: Job/j, contains: {status: {succeeded: 1}}}}]}`), 0o600)).To(Succeed())
		for jobs, want := range map[string]int{"succeed": 0, "run": checkFailed} {
			status, output := conformingMain(t, t.TempDir(), "--scenario", file, "--case=job", "--jobs="+jobs)
			g.Expect(status).To(Equal(want), output)
		}
	})

	t.Run("an exit has its reason", func(t *testing.T) {
		status, output := conformingMain(t, t.TempDir(), "--case=faults", "--", "run", "--manner=broken")
		NewWithT(t).Expect([]any{status, output}).To(ConsistOf(couldNotRun, And(
			MatchRegexp(`exit status 3 at main.go:\d+`), ContainSubstring("the licence has run out"),
			ContainSubstring("--real-clock"))))
	})

	t.Run("shards find a bug, which can be replayed and accepted", func(t *testing.T) {
		g, replays, out := NewWithT(t), t.TempDir(), t.TempDir()
		var reports string
		for _, shard := range []string{"0/2", "1/2"} {
			sarif := filepath.Join(out, "findings.sarif")
			_, output := conformingMain(t, replays,
				append([]string{"--shard", shard, "--results", out, "--sarif", sarif}, forgetful...)...)
			text, _ := os.ReadFile(sarif)
			reports += output + string(text)
		}
		source, _ := os.ReadFile(projectDir + "/cmd/main.go")
		line := 1 + strings.Count(string(source[:strings.Index(string(source), "// the bug")]), "\n")
		g.Expect(reports).
			To(MatchRegexp(`testdata/operator/cmd/main.go"\s*},\s*"region": {\s*"startLine": ` + strconv.Itoa(line)))

		shards, _ := filepath.Glob(filepath.Join(out, "*.json"))
		status, output := invoke(t.Context(), append([]string{"merge"}, shards...)...)
		g.Expect([]any{status, output}).
			To(ConsistOf(checkFailed, ContainSubstring("seatrial: check same-outcome failed")))
		status, output = invoke(t.Context(), "merge", shards[0])
		g.Expect(status).NotTo(BeZero(), output)

		status, output = conformingMain(t, replays,
			append([]string{regexp.MustCompile(`--replay=\S+`).FindString(reports)}, forgetful...)...)
		g.Expect([]any{status, output}).To(ConsistOf(checkFailed, ContainSubstring("replayed from")))

		status, output = conformingMain(t, replays, append([]string{"--accept"}, forgetful...)...)
		g.Expect(status).To(BeZero(), output)
		status, output = conformingMain(t, replays, forgetful...)
		g.Expect([]any{status, output}).To(ConsistOf(0, ContainSubstring("occurred again")))
	})
}
