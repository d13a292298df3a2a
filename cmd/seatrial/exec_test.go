//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

func TestExecExitsAsItsChildAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv(sharingVariable, "")
	for script, want := range map[string]int{
		`test -s "$KUBECONFIG" && test "$USE_EXISTING_CLUSTER" = true`: 0,
		"exit 7":     7,
		"kill -9 $$": signalled + 9,
		// The child has this process signalled, and ends once the signal is passed on.
		fmt.Sprintf("trap 'exit 42' INT; kill -INT %d; while :; do sleep 0.05; done", os.Getpid()): 42,
	} {
		g := NewWithT(t)
		status, output := invoke(t.Context(), "exec", "sh", "-c", script)
		g.Expect(status).To(Equal(want), script)
		g.Expect(output).To(BeEmpty())
		g.Expect(os.ReadDir(dir)).To(BeEmpty())
	}
}

func TestExecHidesTheUsersClusters(t *testing.T) {
	g, home := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(home, ".kube"), 0o700)).To(Succeed())
	for _, name := range []string{".kube/config", ".gitconfig"} {
		g.Expect(os.WriteFile(filepath.Join(home, name), []byte("the user's "+name), 0o600)).To(Succeed())
	}
	t.Setenv("HOME", home)
	t.Setenv("KUBERNETES_SERVICE_HOST", "cluster.invalid")
	_, output := invoke(t.Context(), "exec", "sh", "-c", "cat ~/.gitconfig ~/.kube/config; echo $KUBERNETES_SERVICE_HOST")
	g.Expect(output).To(And(ContainSubstring("the user's .gitconfig"), ContainSubstring("https://127.0.0.1:")))
	g.Expect(output).NotTo(Or(ContainSubstring("the user's .kube"), ContainSubstring("cluster.invalid")))
	g.Expect(filepath.Join(home, ".gitconfig")).To(BeARegularFile())
}

func TestExecKeepsGosFolders(t *testing.T) {
	g := NewWithT(t)
	want, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(command(t, "exec", "go", "env", "GOMODCACHE", "GOCACHE").Output()).To(Equal(want))
}

// command returns the command as a process of its own.
func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", sharingVariable+"=")
	return cmd
}

func TestAKilledCommandLeavesNothing(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, args := range [][]string{
		{"exec", "sh", "-c", "sh -c 'sleep 600 & echo started >&2; wait'; exit"},
		{"serve", "--kubeconfig", filepath.Join(dir, "kubeconfig")},
	} {
		cmd := command(t, args...)
		output, err := cmd.StderrPipe()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cmd.Start()).To(Succeed())
		g.Expect(bufio.NewReader(output).ReadString('\n')).To(MatchRegexp("started|serving"))
		g.Expect(cmd.Process.Kill()).To(Succeed())
		// The pipe closes when the last process that holds it has ended.
		g.Eventually(gbytes.BufferReader(output).Closed, time.Minute).Should(BeTrue())
		g.Eventually(os.ReadDir, time.Minute).WithArguments(dir).Should(BeEmpty())
		_ = cmd.Wait()
	}
}

func TestEachEnvironmentHasAClusterOfItsOwn(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	if os.Getenv(asCommand) == "" {
		output, err := command(t, "exec", os.Args[0], "-test.v", "-test.run="+t.Name()).CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
		g.Expect(string(output)).To(ContainSubstring("--- PASS"))
		return
	}
	connect := func(config *rest.Config) client.Client {
		c, err := client.New(config, client.Options{Scheme: sample.Scheme()})
		g.Expect(err).NotTo(HaveOccurred())
		return c
	}
	var env *envtest.Environment
	for range 2 {
		env = &envtest.Environment{CRDDirectoryPaths: []string{sampleCRDs}}
		config, err := env.Start()
		g.Expect(err).NotTo(HaveOccurred())
		stop := env.Stop
		t.Cleanup(func() { g.Expect(stop()).To(Succeed()) })
		g.Expect(connect(config).Create(ctx, sample.NewWidget("default", "same"))).To(Succeed())
	}
	w := sample.NewWidget("default", "same")
	key := client.ObjectKeyFromObject(w)
	g.Expect(connect(ctrl.GetConfigOrDie()).Get(ctx, key, w)).To(Succeed())

	user, err := env.AddUser(envtest.User{Name: "visitor"}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(connect(user.Config()).Get(ctx, key, w)).To(MatchError(ContainSubstring(`User "visitor" cannot get`)))
	g.Expect(connect(rest.AnonymousClientConfig(env.Config)).Get(ctx, key, w)).
		To(MatchError(apierrors.IsUnauthorized, "is unauthorized"))
}
