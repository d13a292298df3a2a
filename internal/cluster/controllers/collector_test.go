package controllers_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
	"github.com/seatrial-dev/seatrial/internal/testutil/ownertest"
)

// comesTrue deletes the victim of a family, runs the collector in some order,
// and reports whether the outcome is the predicted one.
func comesTrue(t *testing.T, family ownertest.Family, pick func(int) int) bool {
	b, graph := newBench(t), ownership.New()
	members, err := family.Create(t.Context(), b.c, "default")
	b.ok(err)
	for _, m := range members {
		graph.Put(ownership.Object{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Object: m.DeepCopy()})
	}
	predicted := graph.Cascade(members[family.Victim].UID, family.Policy, nil)
	b.ok(b.c.Delete(t.Context(), members[family.Victim], client.PropagationPolicy(family.Policy)))
	b.run(pick, func() {})

	states := map[string]string{}
	for _, cm := range list(b, &corev1.ConfigMapList{}).Items {
		states[cm.Name] = map[bool]string{true: "held", false: "kept"}[cm.DeletionTimestamp != nil]
	}
	for want, objects := range map[string][]ownership.Object{
		"": predicted.Removed, "held": predicted.Held, "kept": predicted.Kept,
	} {
		if slices.ContainsFunc(objects, func(o ownership.Object) bool { return states[o.GetName()] != want }) {
			return false
		}
	}
	return true
}

func TestCascadePredictsWhatTheCollectorCanDo(t *testing.T) {
	for seed := range 300 {
		family, order := ownertest.Families().Example(seed), rand.New(rand.NewPCG(uint64(seed), 0))
		for tries := 1; !comesTrue(t, family, order.IntN); tries++ {
			if tries == 300 {
				t.Fatalf("in no order does the collector do as predicted with %+v", family)
			}
		}
	}
}

// createTree creates a root with n descendants, each owned by the root or by the one before.
func createTree(b *bench, n int, deep bool) (root *corev1.ConfigMap) {
	var owner *corev1.ConfigMap
	for i := range n + 1 {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: strconv.Itoa(i)}}
		if owner != nil {
			cm.OwnerReferences = []metav1.OwnerReference{
				*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap")),
			}
		}
		b.ok(b.c.Create(b.Context(), cm))
		if i == 0 {
			root = cm
		}
		if i == 0 || deep {
			owner = cm
		}
	}
	return root
}

var policies = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}

func TestCollectionTakesFewStepsForEachObject(t *testing.T) {
	const n = 500
	for _, policy := range policies {
		for _, deep := range []bool{false, true} {
			b, steps := newBench(t), 0
			b.ok(b.c.Delete(t.Context(), createTree(b, n, deep), client.PropagationPolicy(policy)))
			b.run(func(int) int { return 0 }, func() { steps++ })
			if left := len(list(b, &corev1.ConfigMapList{}).Items); left > 0 || steps > 2*n {
				t.Errorf("%s, deep=%t: %d objects are left after %d steps", policy, deep, left, steps)
			}
		}
	}
}

func TestADependentOfAKindThatArrivesLaterIsCollected(t *testing.T) {
	b := newBench(t)
	b.create(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, ownerReferences: [{apiVersion: example.com/v1, kind: Late, name: o, uid: u}]}}`)
	b.rest()
	get(b, "a", &corev1.ConfigMap{})
	b.create(
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.example.com}, spec: {group: example.com,
		scope: Namespaced, names: {kind: Late, plural: lates}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	b.rest()
	if left := list(b, &corev1.ConfigMapList{}).Items; len(left) > 0 {
		t.Error("the dependent is still there")
	}
}

func BenchmarkCollect(b *testing.B) {
	for _, policy := range policies {
		for _, deep := range []bool{false, true} {
			for _, n := range []int{10_000, 100_000} {
				b.Run(fmt.Sprintf("%s/deep=%t/%d", policy, deep, n), func(b *testing.B) {
					for b.Loop() {
						b.StopTimer()
						cluster := newBench(b)
						root := createTree(cluster, n, deep)
						b.StartTimer()
						cluster.ok(cluster.c.Delete(b.Context(), root, client.PropagationPolicy(policy)))
						cluster.Controllers.Drain(b.Context())
					}
				})
			}
		}
	}
}
