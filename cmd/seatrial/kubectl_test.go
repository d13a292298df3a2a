//go:build real

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const webManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}, {name: helper, image: "helper:1"}]}
`

const widgetManifest = `{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: w}, spec: {size: 2}}`

func TestKubectl(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	binary, kubeconfig := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), filepath.Join(dir, "kubeconfig")
	g.Expect(binary).To(BeARegularFile(), "KUBEBUILDER_ASSETS must name a folder that holds kubectl")
	flags := clusterFlags{}
	flags.options.Workloads = true
	served, err := flags.start()
	g.Expect(err).NotTo(HaveOccurred())
	defer served.stop()
	g.Expect(served.socket.CreateKubeconfig(kubeconfig)).To(Succeed())
	kubectl := func(args string) *exec.Cmd {
		return exec.CommandContext(t.Context(), binary,
			append([]string{"--kubeconfig", kubeconfig, "--cache-dir", dir}, strings.Fields(args)...)...)
	}

	for _, step := range []struct {
		args, input, want string
		fails             bool
	}{
		{args: "apply -f -", input: webManifest, want: "deployment.apps/web created"},
		{args: "apply -f -", input: webManifest, want: "deployment.apps/web unchanged"},
		{args: "wait deployment/web --for=condition=Available --timeout=2m", want: "condition met"},
		{args: "get deployments", want: `NAME +READY +UP-TO-DATE +AVAILABLE +AGE\nweb +1/1 +1 +1`},
		{args: "get all -o wide", want: `pod/web-\S+ +2/2 +Running`},
		{args: "describe deployment web", want: `NewReplicaSet: +web-`},
		{args: "describe pods", want: `Controlled By: +ReplicaSet/web-`},
		{args: "explain deployment.spec.replicas", want: "Number of desired pods"},
		{
			args: "apply -f -", input: strings.Replace(webManifest, `, {name: helper, image: "helper:1"}`, "", 1),
			want: "configured",
		},
		{args: "get deployment web -o jsonpath={.spec.template.spec.containers[*].name}", want: "^web$"},
		{args: "apply -f -", input: webManifest + "  replica: 2\n", want: `unknown field "spec.replica"`, fails: true},
		{args: "scale deployment web --replicas=3", want: "scaled"},
		{
			args: "apply --server-side -f -", input: webManifest + "  replicas: 2\n",
			want: `conflict with "kubectl" with subresource "scale"`, fails: true,
		},
		{
			args:  "apply --server-side --force-conflicts -f -",
			input: webManifest + "  replicas: 2\n", want: "serverside-applied",
		},
		{
			args: `patch deployment web -p {"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:2"}]}}}}`, want: "patched",
		},
		{args: "rollout status deployment/web --timeout=2m", want: "successfully rolled out"},
		{args: "create -f -", input: `{apiVersion: v1, kind: Node, metadata: {name: one}}`, want: "created"},
		{args: "rollout restart deployment/web", want: "restarted"},
		{args: "rollout status deployment/web --timeout=2m", want: "successfully rolled out"},
		{args: "create pdb web --selector=app=web --min-available=2", want: "created"},
		{args: "drain one --timeout=1s", want: "would violate the pod's disruption budget", fails: true},
		{args: `patch pdb web -p {"spec":{"minAvailable":1}}`, want: "patched"},
		{args: "wait pdb/web --for=condition=DisruptionAllowed --timeout=2m", want: "condition met"},
		{args: "drain one --timeout=2m", want: "node/one drained"},
		{args: "get nodes", want: `NAME +STATUS +ROLES +AGE +VERSION\none +Unknown,SchedulingDisabled`},
		{args: "delete deployment web --cascade=orphan", want: "deleted"},
		{args: "get replicasets -o jsonpath={.items[*].metadata.ownerReferences}{.items[0].kind}", want: "^ReplicaSet$"},
		{args: "delete replicasets --all --cascade=foreground", want: "deleted"},
		{args: "get pods", want: "No resources found"},

		{args: "apply -f " + sampleCRDs, want: "created"},
		{args: "wait crd --all --for=condition=Established", want: "condition met"},
		{args: "explain widgets.spec", want: `size\s+<integer>`},
		{args: "apply --server-side -f -", input: widgetManifest, want: "serverside-applied"},
		{args: "scale widget w --replicas=5", want: "scaled"},
		{args: `patch widget w --subresource=status --type=merge -p {"status":{"phase":"Ready"}}`, want: "patched"},
		{args: "get widgets", want: `NAME +SIZE +PHASE\nw +5 +Ready`},
		{
			args: `patch widget w --type=json -p [{"op":"replace","path":"/spec/size","value":101}]`,
			want: "less than or equal to 100", fails: true,
		},
		{args: "auth can-i list widgets --as nobody", want: "^no", fails: true},
		{args: "create namespace brief", want: "created"},
		{args: "delete namespace brief --cascade=background", want: "deleted"},
	} {
		cmd := kubectl(step.args)
		cmd.Stdin = strings.NewReader(step.input)
		output, err := cmd.CombinedOutput()
		g.Expect(string(output)).To(MatchRegexp(step.want), step.args)
		g.Expect(err != nil).To(Equal(step.fails), "%s: %s", step.args, output)
	}

	watching := kubectl("get widgets -w --output-watch-events --no-headers")
	pipe, err := watching.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(watching.Start()).To(Succeed())
	t.Cleanup(func() { _ = watching.Wait() }) // the test's context has killed it
	lines := bufio.NewReader(pipe)
	g.Expect(lines.ReadString('\n')).To(MatchRegexp(`^ADDED +w +5`))
	g.Expect(kubectl("delete widget w").Run()).To(Succeed())
	g.Expect(lines.ReadString('\n')).To(MatchRegexp(`^DELETED +w +5`))
}
