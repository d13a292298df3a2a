package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	widgetFile = "../../internal/cli/scenariofile/testdata/widget.yaml"
	scaleFile  = "../../internal/cli/scenariofile/testdata/scale.yaml"
)

// conforming runs conform on the test binary, as an operator of the given manner.
func conforming(t *testing.T, manner []string, flags ...string) (int, string) {
	shared := []string{"conform", "--backend=sim", "--crds", sampleCRDs, "--replay-dir", t.TempDir(), "--retry-wait=1s"}
	return invoke(t.Context(), slices.Concat(shared, flags, []string{"--", os.Args[0], asOperator}, manner)...)
}

func fileWith(t *testing.T, name, text string) string {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestConformPassesASoundOperator(t *testing.T) {
	t.Parallel()
	g, junit := NewWithT(t), filepath.Join(t.TempDir(), "reports", "junit.xml")
	status, output := conforming(t, []string{"sound"}, "--object", widgetFile,
		"-n", "team", "--update", fileWith(t, "update.yaml", "spec: {size: 2}"),
		"--case=update", "--case=delete-*", "--skip=delete-[bfo]*", "--junit", junit)
	g.Expect(status).To(BeZero(), output)
	g.Expect(output).To(MatchRegexp(`(?s)\[\d/2\] update: passed.*delete-namespace +passed.*PASS: 2 passed`))
	g.Expect(os.ReadFile(junit)).To(ContainSubstring(`tests="2" failures="0" errors="0"`))
}

func TestConformFailsABugAndGivesTheCommandAndTheWaiver(t *testing.T) {
	t.Parallel()
	g, page := NewWithT(t), filepath.Join(t.TempDir(), "page.html")
	status, output := conforming(t, []string{"clingy"}, "--object",
		widgetFile, "--case=delete-background", "--html", page)
	g.Expect(status).To(Equal(checkFailed), output)
	g.Expect(output).To(And(ContainSubstring("seatrial: check finalizes failed"),
		MatchRegexp(`seatrial conform .*--case=delete-background --replay=.* -- .* clingy`),
		Not(ContainSubstring("--html"))))
	g.Expect(os.ReadFile(page)).To(ContainSubstring("<iframe"))

	waiver := regexp.MustCompile(`- \{.*check.*\}`).FindString(output)
	status, output = conforming(t, []string{"clingy"}, "--object", widgetFile,
		"--case=delete-background", "--waivers", fileWith(t, "waivers.yaml", waiver))
	g.Expect(status).To(BeZero(), output)
}

func TestConformRunsScenariosAndWebhooks(t *testing.T) {
	t.Parallel()
	scenario := fileWith(t, "hooks.yaml", `{explore: false, steps: [
		{create: {apiVersion: v1, kind: ConfigMap, metadata: {name: good}}},
		{create: {apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: w}}},
		restart,
		{rejected: {create: {apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}, message: not that name}}]}`)
	status, output := conforming(t, []string{"webhook", "{webhook-port}"},
		"--scenario", scenario, "--webhooks", "../../fixtures/testdata/webhook.yaml")
	NewWithT(t).Expect(status).To(BeZero(), output)
}

func TestConformGivesNoVerdictOnAnOperatorThatExits(t *testing.T) {
	t.Parallel()
	g, report := NewWithT(t), filepath.Join(t.TempDir(), "report.json")
	secret := fileWith(t, "secret.yaml",
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")
	status, output := conforming(t, []string{"indiscreet"}, "--object",
		widgetFile, "--prerequisites", secret, "--json", report)
	g.Expect(status).To(Equal(couldNotRun), output)
	g.Expect(output).To(ContainSubstring("--kubeconfig={kubeconfig}"))
	saved, _ := os.ReadFile(report)
	for _, text := range []string{output, string(saved)} {
		g.Expect(text).To(And(ContainSubstring("keeps exiting"), ContainSubstring("cannot log in with"),
			ContainSubstring("not run"), Not(ContainSubstring("hunter2"))))
	}
}

func TestConformNamesAMistakeBeforeItStarts(t *testing.T) {
	t.Parallel()
	widget, _ := os.ReadFile(widgetFile)
	for want, flags := range map[string][]string{
		"name a sample object":     {},
		`no case is named "crate"`: {"--object", widgetFile, "--case=crate"},
		"every case is skipped":    {"--scenario", scaleFile, "--skip=*"},
		"is for one case":          {"--object", widgetFile, "--replay=file.yaml"},
		`a case named "scale"`:     {"--scenario", scaleFile, "--scenario", scaleFile},
		`unknown field "spec.sise"`: {
			"--object", fileWith(t, "w.yaml", strings.Replace(string(widget), "size", "sise", 1)),
		},
		"holds 2 custom resources": {"--object", fileWith(t, "w.yaml", string(widget)+"---\n"+string(widget))},
		"is its CRD among those": {
			"--object", fileWith(t, "w.yaml", strings.Replace(string(widget), "Widget", "Gadget", 1)),
		},
	} {
		g, junit := NewWithT(t), filepath.Join(t.TempDir(), "junit.xml")
		status, output := conforming(t, []string{"sound"}, append(flags, "--junit", junit)...)
		g.Expect(output).To(ContainSubstring(want))
		g.Expect(status).To(Equal(couldNotRun), want)
		g.Expect(os.ReadFile(junit)).To(ContainSubstring(`errors="1"`))
	}
	status, output := invoke(t.Context(), "conform", "--object", widgetFile, "--", "./no-such-operator")
	NewWithT(t).Expect([]any{status, output}).To(ConsistOf(couldNotRun, ContainSubstring("the operator cannot be run")))
}
