package operator

import (
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAProgramComputesIfItsChildDoes(t *testing.T) {
	for script, want := range map[string]bool{
		"while :; do :; done":          true,
		"(while :; do :; done) & wait": true,
		"sleep 600 & wait":             false,
	} {
		t.Run(script, func(t *testing.T) {
			g, program := NewWithT(t), exec.Command("sh", "-c", script)
			program.SysProcAttr = ownGroup()
			g.Expect(program.Start()).To(Succeed())
			defer func() {
				g.Expect(killGroup(program.Process)).To(Succeed())
				g.Expect(program.Wait()).NotTo(Succeed())
				g.Expect(computes(program.Process.Pid)).To(BeFalse())
			}()
			// Every program computes while it starts.
			g.Eventually(computes, time.Minute).WithArguments(program.Process.Pid).MustPassRepeatedly(20).
				Should(Equal(want))
		})
	}
}
