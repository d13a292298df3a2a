package apiserver_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	autoscalingv1ac "k8s.io/client-go/applyconfigurations/autoscaling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

func object(text string, args ...any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, text, args...), u); err != nil {
		panic(err)
	}
	return u
}

func TestApplyConflictsWithEarlierUpdates(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, s *apiserver.Server, c client.WithWatch) {
		// A client of controller-runtime 0.22.0 cannot apply a kind that it has sent as protobuf before.
		d, other := deployment("a"), s.Client()
		g.Expect(other.Create(t.Context(), d, client.FieldOwner("creator"))).To(Succeed())
		d.Spec.Replicas = new(int32(2))
		g.Expect(other.Update(t.Context(), d, client.FieldOwner("scaler"))).To(Succeed())

		intent := appsv1ac.Deployment("a", "default").WithSpec(appsv1ac.DeploymentSpec().WithReplicas(3))
		g.Expect(c.Apply(t.Context(), intent, client.FieldOwner("me"))).
			To(MatchError(ContainSubstring(`conflict with "scaler" using apps/v1: .spec.replicas`)))
		g.Expect(c.Apply(t.Context(), intent, client.FieldOwner("me"), client.ForceOwnership)).To(Succeed())

		scale := func(opts ...client.ApplyOption) error {
			body := autoscalingv1ac.Scale().WithName("a").WithSpec(autoscalingv1ac.ScaleSpec().WithReplicas(4))
			return applyPart(t, c.SubResource("scale"), intent, body, opts...)
		}
		g.Expect(scale(client.FieldOwner("hpa"))).To(MatchError(apierrors.IsConflict, "a conflict"))
		g.Expect(scale(client.FieldOwner("hpa"), client.ForceOwnership)).To(Succeed())
		g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(d), d)).To(Succeed())
		g.Expect(*d.Spec.Replicas).To(BeEquivalentTo(4))
		g.Expect(d.ManagedFields).To(HaveExactElements(HaveField("Manager", "hpa"), HaveField("Manager", "creator")))
	})
}

func TestAnApplyThatChangesNothingShowsManagedFields(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, s *apiserver.Server, c client.WithWatch) {
		g.Expect(s.Client().Create(t.Context(), deployment("a"), client.FieldOwner("creator"))).To(Succeed())
		u := object(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: a}}`)
		g.Expect(c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("me"))).
			To(Succeed())
		g.Expect(u.GetManagedFields()).To(HaveExactElements(HaveField("Manager", "creator")))
	})
}

func TestApplyMergesCustomListsByKey(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, s *apiserver.Server, c client.WithWatch) {
		w := sample.NewWidget("default", "a")
		g.Expect(c.Create(t.Context(), w)).To(Succeed())
		report := func(manager, condition string) {
			g.Expect(applyPart(t, c.Status(),
				client.ApplyConfigurationFromUnstructured(object(`{apiVersion: sample.seatrial.dev/v1, kind: Widget,
metadata: {namespace: default, name: a}, status: {conditions: [{type: %s, status: "True", reason: R, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}`, condition)), nil, client.FieldOwner(manager))).To(Succeed())
		}
		report("one", "Old")
		report("two", "Other")
		report("one", "New")
		version := s.Version()
		report("one", "New")
		g.Expect(s.Version()).To(Equal(version), "applying the same again")
		g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(w), w)).To(Succeed())
		g.Expect(w.Status.Conditions).To(ConsistOf(HaveField("Type", "Other"), HaveField("Type", "New")))
	})
}

// The same writes must give the same managedFields whether they are tracked at once or afterwards.
func TestDeferredManagedFieldsEqualImmediateOnes(t *testing.T) {
	pod := func() corev1.PodSpec {
		return corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "web:1"}},
		}
	}
	name, d := metav1.ObjectMeta{Namespace: "default", Name: "a"}, deployment("a")
	for _, given := range []client.Object{
		d, &corev1.ConfigMap{ObjectMeta: name, Data: map[string]string{"k": "v"}}, sample.NewWidget("default", "a"),
		&appsv1.DaemonSet{
			ObjectMeta: name, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
		},
		&appsv1.StatefulSet{
			ObjectMeta: name, Spec: appsv1.StatefulSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
		},
		&batchv1.Job{ObjectMeta: name, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod()}}},
		&corev1.Pod{ObjectMeta: name, Spec: pod()},
		&corev1.Service{
			ObjectMeta: name, Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}},
			},
		},
		&corev1.Secret{ObjectMeta: name, StringData: map[string]string{"k": "v"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
	} {
		var results [2]client.Object
		for i := range results {
			synctest.Test(t, func(t *testing.T) {
				g, s := NewWithT(t), newServer(t, apiserver.Options{ManagedFields: i == 1})
				c, obj := s.Client(), given.DeepCopyObject().(client.Object)
				g.Expect(c.Create(t.Context(), obj, client.FieldOwner("m0"))).To(Succeed())
				for n := range 70 {
					time.Sleep(time.Second)
					patch := client.RawPatch(types.MergePatchType,
						fmt.Appendf(nil, `{"metadata":{"labels":{"l%d":"%d","l%d":null}}}`, n%5, n, (n+2)%5))
					g.Expect(c.Patch(t.Context(), obj, patch, client.FieldOwner(fmt.Sprint("m", n/30)))).To(Succeed())
				}
				kind, _ := c.GroupVersionKindFor(obj)
				intent := object(
					`{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: a, labels: {applied: "yes"}}}`,
					kind.GroupVersion(), kind.Kind, obj.GetNamespace())
				g.Expect(c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(intent),
					client.FieldOwner("applier"))).To(Succeed())
				results[i] = intent
			})
		}
		g := NewWithT(t)
		g.Expect(results[0].GetManagedFields()).To(ContainElement(HaveField("Manager", "m2")), "%T", given)
		g.Expect(results[0]).To(BeComparableTo(results[1]), "%T", given)

		// What the server holds must also be what a trip over the wire would give.
		var seen []client.Object
		eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
			obj := given.DeepCopyObject().(client.Object)
			g.Expect(c.Create(t.Context(), obj)).To(Succeed())
			obj.SetCreationTimestamp(metav1.Time{})
			seen = append(seen, obj)
			g.Expect(obj).To(BeComparableTo(seen[0]))
		})
	}
}

// applyPart applies a subresource, or skips the rest of the test where controller-runtime cannot.
func applyPart(
	t *testing.T, w client.SubResourceWriter, obj, body runtime.ApplyConfiguration, opts ...client.ApplyOption,
) error {
	if !versions.HasSubResourceApply() {
		t.Skip("applying a subresource needs controller-runtime 0.23")
	}
	options := versions.SubResourceApplyOptions{SubResourceBody: body}
	options.ApplyOptions.ApplyOptions(opts)
	return versions.ApplySubResource(t.Context(), w, obj, options)
}
