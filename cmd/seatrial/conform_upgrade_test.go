//go:build unix

package main

import (
	"fmt"
	"os"
	"testing"

	"al.essio.dev/pkg/shellescape"
	. "github.com/onsi/gomega"
)

// The earlier version leaves a finalizer on its Deployment, of which the later one knows nothing.
func TestConformUpgradesFromAnEarlierBinary(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	earlier := fileWith(t, "earlier",
		fmt.Sprintf("#!/bin/sh\nexec %s %s clingy\n", shellescape.Quote(os.Args[0]), asOperator))
	g.Expect(os.Chmod(earlier, 0o700)).To(Succeed())
	status, output := conforming(t, []string{"sound"}, "--object", widgetFile,
		"--case=upgrade", "--upgrade-from", earlier, "--runs=3", "--horizon=1s")
	g.Expect(status).To(Equal(checkFailed), output)
	g.Expect(output).To(And(ContainSubstring("upgrade controller"), ContainSubstring("check finalizes failed")))

	status, output = conforming(t, []string{"sound"}, "--object", widgetFile, "--upgrade-from", earlier+"-missing")
	g.Expect([]any{status, output}).To(ConsistOf(couldNotRun, ContainSubstring("--upgrade-from needs the binary")))
}

func TestTwoVersionsMayOverlapUnlessTheyNeedOnePort(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	earlier := fileWith(t, "earlier",
		fmt.Sprintf("#!/bin/sh\nexec %s %s sound\n", shellescape.Quote(os.Args[0]), asOperator))
	g.Expect(os.Chmod(earlier, 0o700)).To(Succeed())
	flags := []string{"--object", widgetFile, "--case=upgrade", "--upgrade-from", earlier, "--upgrade-overlap=1s"}
	status, output := conforming(t, []string{"sound"}, append(flags, "--runs=3", "--horizon=1s")...)
	g.Expect(status).To(BeZero(), output)

	status, output = conforming(t, []string{"sound"}, append(flags, "--webhook-port=9443")...)
	g.Expect([]any{status, output}).To(ConsistOf(couldNotRun, ContainSubstring("leave out --upgrade-overlap")))
}
