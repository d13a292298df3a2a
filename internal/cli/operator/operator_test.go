//go:build unix

package operator

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// nowhere is a cluster that none of these programs calls.
var nowhere = &rest.Config{Host: "https://cluster.invalid"}

func shell(t *testing.T, script string, args ...string) *Operator {
	op, err := New(Options{Command: append([]string{"sh", "-c", script, "sh"}, args...)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(op.Close)
	return op
}

func TestOnlyOurClusterIsInReach(t *testing.T) {
	g, home := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(home, ".kube"), 0o700)).To(Succeed())
	for _, file := range []string{".kube/config", "tool"} {
		g.Expect(os.WriteFile(filepath.Join(home, file), []byte("the user's"), 0o600)).To(Succeed())
	}
	for name, value := range map[string]string{
		"HOME": home, "KUBECONFIG": "theirs", "KUBERNETES_SERVICE_HOST": "theirs",
		"KUBERNETES_MASTER": "theirs", "KEPT": "kept",
	} {
		t.Setenv(name, value)
	}
	op := shell(t,
		`env | grep theirs; grep -c 127.0.0.1 <"$1"; cmp "$1" "$KUBECONFIG"; cmp "$1" ~/.kube/config; cat ~/tool; echo " $KEPT"; ls "$2"`, "{kubeconfig}", "{webhook-certs}")
	g.Expect(op.Start(t.Context(), nowhere, "sh")).
		To(MatchError("exit status 0; its output ends:\n1\nthe user's kept\ntls.crt\ntls.key"))

	op.Close()
	g.Expect(op.dir).NotTo(BeADirectory())
	g.Expect(os.ReadFile(filepath.Join(home, ".kube", "config"))).To(BeEquivalentTo("the user's"))
	g.Expect(filepath.Join(home, "tool")).To(BeARegularFile())
}

func TestNoProcessIsLeft(t *testing.T) {
	const stubborn = `trap '' TERM INT; sleep 600 & echo $$ $! >"$1.new"; mv "$1.new" "$1"; `
	for name, script := range map[string]string{
		"crash": stubborn + "yes", "close": stubborn + "wait", "exit": stubborn + "exit 3",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, pids := NewWithT(t), filepath.Join(t.TempDir(), "pids")
			op, ended := shell(t, script, pids), make(chan error)
			ctx, crash := context.WithCancel(t.Context())
			defer crash()
			go func() { ended <- op.Start(ctx, nowhere, "sh") }()
			g.Eventually(pids, time.Minute).Should(BeARegularFile())

			map[string]func(){"crash": crash, "close": op.Close, "exit": func() {}}[name]()
			if name == "exit" {
				g.Expect(<-ended).To(MatchError("exit status 3, with no output"))
			} else {
				g.Expect(<-ended).To(Succeed())
			}
			both, _ := os.ReadFile(pids)
			g.Eventually(func() string {
				states, err := exec.Command("ps", "-o", "stat=", "-p", strings.Join(strings.Fields(string(both)), ",")).
					Output()
				if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
					return err.Error()
				}
				return string(states)
			}, time.Minute).Should(MatchRegexp(`^(\s*Z\S*)*\s*$`), "only zombies, which init collects")
		})
	}
}

func TestOutputIsBounded(t *testing.T) {
	g, end, kept := NewWithT(t), new(Tail), new(bytes.Buffer)
	log := &boundedLog{to: kept, room: 100}
	for range 1000 {
		line := []byte(strings.Repeat("x", 999) + "\n")
		g.Expect(end.Write(line)).To(Equal(len(line)))
		g.Expect(log.Write(line)).To(Equal(len(line)))
	}
	g.Expect(cap(end.data)).To(BeNumerically("<", 2*tailBytes))
	g.Expect(strings.Split(end.String(), "\n")[1:]).To(HaveEach(HaveLen(999)))
	g.Expect(kept.String()).To(HavePrefix(strings.Repeat("x", 100) + "\n--- seatrial logs no more"))
}
