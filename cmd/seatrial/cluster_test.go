package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

const sampleCRDs = "../../fixtures/sample/crds"

// asCommand is the variable that makes the test binary act as the command.
const asCommand = "SEATRIAL_TEST_AS_COMMAND"

// invoke runs the command in this process and returns its exit status and output.
func invoke(ctx context.Context, args ...string) (int, string) {
	var output bytes.Buffer
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&output)
	root.SetErr(&output)
	return run(ctx, root), output.String()
}

func TestServeGuardsItsSocketAndCleansUp(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "kubeconfig")
	ctx, interrupt := context.WithCancel(t.Context())
	exited := make(chan int)
	go func() {
		status, _ := invoke(ctx, "serve", "--kubeconfig", file, "--crds", sampleCRDs)
		exited <- status
	}()
	g.Eventually(file, time.Minute).Should(BeARegularFile())
	if info, _ := os.Stat(file); runtime.GOOS != "windows" {
		g.Expect(info.Mode().Perm()).To(BeEquivalentTo(0o600))
	}
	config, err := clientcmd.BuildConfigFromFlags("", file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(config.Host).To(HavePrefix("https://127.0.0.1:"))
	c, err := client.New(config, client.Options{Scheme: sample.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	w := sample.NewWidget("default", "a")
	g.Expect(c.Create(ctx, w)).To(Succeed())
	g.Expect(w.ManagedFields).To(HaveLen(1))
	var accounts corev1.ServiceAccountList
	g.Expect(c.List(ctx, &accounts)).To(Succeed())
	g.Expect(accounts.Items).To(BeEmpty())

	stranger := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	for _, credential := range []string{"", "Bearer wrong", "Basic " + config.BearerToken, config.BearerToken} {
		req, _ := http.NewRequest(http.MethodGet, config.Host+"/api", nil)
		req.Header.Set("Authorization", credential)
		g.Expect(stranger.RoundTrip(req)).To(HaveHTTPStatus(http.StatusUnauthorized))
	}

	interrupt()
	g.Expect(<-exited).To(BeZero())
	g.Expect(os.ReadDir(filepath.Dir(file))).To(BeEmpty())
	g.Expect(c.List(t.Context(), &accounts)).NotTo(Succeed())
}

func TestServeLeavesOtherKubeconfigsAlone(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "config")
	content := []byte(
		"{apiVersion: v1, kind: Config, clusters: [{name: production, cluster: {server: 'https://example.invalid'}}]}")
	g.Expect(os.WriteFile(file, content, 0o600)).To(Succeed())
	status, output := invoke(t.Context(), "serve", "--kubeconfig", file)
	g.Expect(status).To(Equal(couldNotRun))
	g.Expect(output).To(ContainSubstring("was not written by seatrial"))
	g.Expect(os.ReadFile(file)).To(Equal(content))
}

func TestServeKeepsALiveKubeconfigAndWhatTheUserAdded(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "kubeconfig")
	serve := func() (written []byte, stop func() string) {
		before, _ := os.ReadFile(file)
		ctx, interrupt := context.WithCancel(t.Context())
		said := make(chan string)
		go func() {
			_, output := invoke(ctx, "serve", "--kubeconfig", file)
			said <- output
		}()
		g.Eventually(func() ([]byte, error) { return os.ReadFile(file) }, time.Minute).ShouldNot(Equal(before))
		written, _ = os.ReadFile(file)
		return written, func() string { interrupt(); return <-said }
	}
	written, stop := serve()
	status, output := invoke(t.Context(), "serve", "--kubeconfig", file)
	g.Expect(status).To(Equal(couldNotRun))
	g.Expect(output).To(ContainSubstring("still running"))
	g.Expect(os.ReadFile(file)).To(Equal(written))
	stop()

	g.Expect(os.WriteFile(file, written, 0o600)).To(Succeed()) // as after a power cut
	written, stop = serve()
	added := bytes.Replace(written, []byte("users:\n"), []byte("users:\n- name: mine\n  user:\n    token: precious\n"), 1)
	g.Expect(os.WriteFile(file, added, 0o600)).To(Succeed())
	g.Expect(stop()).To(ContainSubstring("left in place"))
	_, output = invoke(t.Context(), "serve", "--kubeconfig", file)
	g.Expect(output).To(ContainSubstring("has been changed"))
	g.Expect(os.ReadFile(file)).To(Equal(added))
}

func TestMisuseIsExplained(t *testing.T) {
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"version"}, 0, "seatrial "},
		{[]string{"serve"}, couldNotRun, "needs --kubeconfig"},
		{[]string{"serv"}, couldNotRun, "Did you mean"},
		{[]string{"exec"}, couldNotRun, "needs a command"},
		{[]string{"exec", "--", "no-such-program"}, notFound, "no-such-program"},
		{[]string{"exec", "--crds", "no-such-folder", "--", "go"}, couldNotRun, "no-such-folder"},
		{
			[]string{
				"exec", "--objects", fileWith(t, "bad.yaml", "{apiVersion: v1, kind: Gadget, metadata: {name: a}}"),
				"--", "go",
			}, couldNotRun, "bad.yaml: loading Gadget a",
		},
		{[]string{"exec", "--bare", "--workloads", "--", "go"}, couldNotRun, "bare"},
		{[]string{"exec", "--jobs=finish", "--", "go"}, couldNotRun, "must be run or succeed"},
	} {
		status, output := invoke(t.Context(), c.args...)
		NewWithT(t).Expect(output).To(ContainSubstring(c.says))
		NewWithT(t).Expect(status).To(Equal(c.status), output)
	}
}
