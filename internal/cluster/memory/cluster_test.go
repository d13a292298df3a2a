package memory_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

func TestInitialObjectsKeepStatusAndOwners(t *testing.T) {
	g, owner := NewWithT(t), sample.NewWidget("team", "owner")
	owner.UID, owner.Status.Phase = "given", "Ready"
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "child",
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "sample.seatrial.dev/v1", Kind: "Widget", Name: "owner", UID: "given"},
		},
	}}
	cluster, err := memory.New(memory.Options{
		Scheme: sample.Scheme(), Objects: []client.Object{child, owner, sample.CRD()},
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(owner.ResourceVersion).To(BeEmpty(), "the given objects are left alone")

	c, ctx := cluster.Client(), t.Context()
	cluster.Controllers.Drain(ctx)
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(child), child)).To(Succeed())
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(owner), owner)).To(Succeed())
	g.Expect(owner.Status.Phase).To(BeEquivalentTo("Ready"))
	g.Expect(c.Delete(ctx, owner)).To(Succeed())
	cluster.Controllers.Drain(ctx)
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(child), child)).To(MatchError(apierrors.IsNotFound, "not found"))
}

func TestAnInitialObjectWithNoNamespaceFindsItsOwnerInDefault(t *testing.T) {
	g, owner := NewWithT(t), sample.NewWidget("default", "owner")
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            "child",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "sample.seatrial.dev/v1", Kind: "Widget", Name: "owner"}},
	}}
	cluster, err := memory.New(memory.Options{Scheme: sample.Scheme(), Objects: []client.Object{child, owner, sample.CRD()}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.Client().Get(t.Context(), client.ObjectKeyFromObject(owner), owner)).To(Succeed())
	g.Expect(cluster.Client().Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "child"}, child)).To(Succeed())
	g.Expect(child.OwnerReferences).To(ConsistOf(HaveField("UID", owner.UID)))
}

func TestInitialObjectsThatCannotBeRightAreRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {k: v}}`:                                                   `unknown field "dta"`,
		`{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: a}, spec: {sise: 2}}`:                              `unknown field "spec.sise"`,
		`{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: a}, status: {fase: Ready}}`:                        `unknown field "status.fase"`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a}]}}`: "owns its own owner",
	} {
		g := NewWithT(t)
		objects, err := manifest.Parse("objects", []byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		_, err = memory.New(memory.Options{Objects: []client.Object{sample.CRD(), objects[0]}})
		g.Expect(err).
			To(MatchError(And(ContainSubstring("loading "+objects[0].GetKind()+" a"), ContainSubstring(complaint))))
	}
}

func TestTheOperatorHoldsOnlyItsBoundRoles(t *testing.T) {
	const (
		header  = "---\napiVersion: rbac.authorization.k8s.io/v1\n"
		manager = header + `kind: ClusterRole
metadata: {name: manager}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]
`
		gathered = header + `kind: ClusterRole
metadata: {name: manager}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: of-manager}}]}
`
		unbound = header + `kind: ClusterRole
metadata: {name: viewer}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
`
		binding = header + `kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
subjects: [{kind: ServiceAccount, namespace: system, name: controller}]
`
	)
	part := strings.Replace(manager, "name: manager", "name: part, labels: {part: of-manager}", 1)
	for content, account := range map[string]string{
		manager: "default:operator", manager + unbound + binding: "system:controller",
		gathered + part + unbound + binding: "system:controller",
	} {
		g, dir := NewWithT(t), t.TempDir()
		g.Expect(os.WriteFile(filepath.Join(dir, "role.yaml"), []byte(content), 0o600)).To(Succeed())
		cluster, err := memory.New(memory.Options{RBAC: []string{dir}})
		g.Expect(err).NotTo(HaveOccurred())
		c, err := client.New(cluster.OperatorConfig(), client.Options{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.List(t.Context(), &corev1.ConfigMapList{})).To(Succeed())
		g.Expect(c.List(t.Context(), &corev1.SecretList{})).To(MatchError(ContainSubstring(account + `" cannot list`)))
	}
}

func TestAThousandClustersLeaveNothing(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("TMPDIR", dir)
	openFiles := func() int {
		entries, _ := os.ReadDir("/dev/fd") // Windows has none to count
		return len(entries)
	}
	options := memory.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}, Workloads: true}
	use := func(socket bool) {
		cluster, err := memory.New(options)
		g.Expect(err).NotTo(HaveOccurred())
		defer cluster.Start()()
		c := cluster.Client()
		if socket {
			server, err := loopback.Serve(cluster.Handler(), nil)
			g.Expect(err).NotTo(HaveOccurred())
			defer server.Close()
			c, err = client.NewWithWatch(server.Config(),
				client.Options{Scheme: options.Scheme, Mapper: cluster.RESTMapper()})
			g.Expect(err).NotTo(HaveOccurred())
		}
		w, err := c.Watch(t.Context(), &sample.WidgetList{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.Create(t.Context(), sample.NewWidget("default", "a"))).To(Succeed())
		if socket {
			defer w.Stop() // client-go's own goroutine would wait to hand over the event
		}
	}
	use(true)
	goroutines, files := runtime.NumGoroutine(), openFiles()
	for i := range 1000 {
		use(i%5 == 0)
	}
	g.Eventually(runtime.NumGoroutine, time.Minute).Should(BeNumerically("<=", goroutines))
	g.Eventually(openFiles, time.Minute).Should(BeNumerically("<=", files))
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}
