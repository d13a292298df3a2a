package apiserver_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

var (
	scheme = sample.Scheme()
	crds   = []*apiextensionsv1.CustomResourceDefinition{sample.CRD()}
)

func newServer(t testing.TB, o apiserver.Options) *apiserver.Server {
	t.Helper()
	o.Scheme, o.CRDs = scheme, crds
	s, err := apiserver.New(o)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(s.Close)
	return s
}

// eachDoor runs a test on a fresh server through each kind of client.
func eachDoor(t *testing.T, o apiserver.Options, test func(*testing.T, *WithT, *apiserver.Server, client.WithWatch)) {
	for _, door := range []string{"direct", "protobuf", "json"} {
		t.Run(door, func(t *testing.T) {
			g, s := NewWithT(t), newServer(t, o)
			c := s.Client()
			if door != "direct" {
				config := s.Config()
				if door == "json" {
					config.ContentType = "application/json"
				}
				var err error
				c, err = client.NewWithWatch(config, client.Options{Scheme: c.Scheme()})
				g.Expect(err).NotTo(HaveOccurred())
			}
			test(t, g, s, c)
		})
	}
}

func deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "web:1"}}},
			},
		},
	}
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func TestLifeOfAnObject(t *testing.T) {
	for name, kind := range map[string]struct {
		obj  client.Object
		list client.ObjectList
	}{
		"built-in": {deployment("a"), &appsv1.DeploymentList{}},
		"custom":   {sample.NewWidget("default", "a"), &sample.WidgetList{}},
	} {
		t.Run(name, func(t *testing.T) {
			eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
				ctx, obj := t.Context(), kind.obj.DeepCopyObject().(client.Object)
				w, err := c.Watch(ctx, kind.list)
				g.Expect(err).NotTo(HaveOccurred())
				defer w.Stop()

				obj.SetFinalizers([]string{"example.com/hold"})
				g.Expect(c.Create(ctx, obj)).To(Succeed())
				g.Expect(obj.GetUID()).NotTo(BeEmpty())
				g.Expect(obj.GetGeneration()).To(BeEquivalentTo(1))
				stale := obj.DeepCopyObject().(client.Object)
				g.Expect(c.Update(ctx, obj)).To(Succeed())
				g.Expect(obj).To(Equal(stale), "a write that changes nothing")

				g.Expect(c.Status().Patch(ctx, obj, client.RawPatch("application/merge-patch+json",
					[]byte(`{"status":{"observedGeneration":1}}`)))).To(Succeed())
				g.Expect(c.Update(ctx, stale)).To(MatchError(apierrors.IsConflict, "a conflict"))
				g.Expect(c.List(ctx, kind.list)).To(Succeed())
				g.Expect(kind.list).To(HaveField("Items",
					HaveExactElements(HaveField("Status.ObservedGeneration", int64(1)))))

				g.Expect(c.Delete(ctx, obj)).To(Succeed())
				g.Expect(c.Get(ctx, client.ObjectKeyFromObject(obj), obj)).To(Succeed())
				g.Expect(obj.GetDeletionTimestamp()).NotTo(BeNil())
				obj.SetFinalizers(nil)
				g.Expect(c.Update(ctx, obj)).To(Succeed())
				g.Expect(c.Get(ctx, client.ObjectKeyFromObject(obj), obj)).
					To(MatchError(apierrors.IsNotFound, "not found"))

				for _, want := range []watch.EventType{watch.Added, watch.Modified, watch.Modified, watch.Deleted} {
					g.Expect(<-w.ResultChan()).To(And(HaveField("Type", want), HaveField("Object.GetName()", "a")))
				}
			})
		})
	}
}

func TestACacheSyncsByStreamingList(t *testing.T) {
	g, s := NewWithT(t), newServer(t, apiserver.Options{})
	g.Expect(s.Client().Create(t.Context(), configMap("before"))).To(Succeed())
	informers, err := cache.New(s.Config(), cache.Options{Scheme: sample.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	go informers.Start(t.Context()) //nolint:errcheck // the reads below fail if it does
	g.Expect(informers.WaitForCacheSync(t.Context())).To(BeTrue())
	g.Expect(informers.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "before"}, &corev1.ConfigMap{})).
		To(Succeed())
	g.Expect(informers.List(t.Context(), &sample.WidgetList{})).To(Succeed())
}

func TestReadersOfACustomObjectShareNothing(t *testing.T) {
	g, c, w := NewWithT(t), newServer(t, apiserver.Options{}).Client(), sample.NewWidget("default", "a")
	w.Spec.Data = map[string]string{"k": "v"}
	g.Expect(c.Create(t.Context(), w)).To(Succeed())
	for range 3 {
		var got sample.Widget
		g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(w), &got)).To(Succeed())
		g.Expect(&got).To(Equal(w))
		got.Spec.Data["k"] = "changed"
	}
}
