// Package ownertest generates ownership graphs for tests of garbage collection.
package ownertest

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Family is some objects, and the delete that is to be tried on them.
type Family struct {
	Members []Member
	Victim  int
	Policy  metav1.DeletionPropagation
}

// A Member is one object.
type Member struct {
	Owners     []Owner
	Finalizers []string
}

// An Owner is a reference to a member.
type Owner struct {
	Index  int
	Blocks bool
}

// Families generates small graphs with shared owners, cycles and finalizers.
func Families() *rapid.Generator[Family] {
	finalizers := [][]string{
		nil, nil, nil, nil, {"example.com/hold"}, {"example.com/hold"},
		{metav1.FinalizerOrphanDependents}, {metav1.FinalizerDeleteDependents},
	}
	policies := []metav1.DeletionPropagation{
		metav1.DeletePropagationForeground, metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan,
	}
	return rapid.Custom(func(t *rapid.T) Family {
		size := rapid.IntRange(3, 7).Draw(t, "size")
		f := Family{Victim: rapid.IntRange(0, 1).Draw(t, "victim"), Policy: rapid.SampledFrom(policies).Draw(t, "policy")}
		for i := range size {
			m := Member{Finalizers: rapid.SampledFrom(finalizers).Draw(t, "finalizers")}
			var owners []int
			if i > 0 {
				owners = rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 1, min(i, 2), rapid.ID).Draw(t, "owners")
			}
			if i < size-1 && rapid.IntRange(0, 7).Draw(t, "cycle") == 7 {
				owners = append(owners, rapid.IntRange(i+1, size-1).Draw(t, "later owner"))
			}
			for _, owner := range owners {
				m.Owners = append(m.Owners, Owner{Index: owner, Blocks: !rapid.Bool().Draw(t, "lax")})
			}
			f.Members = append(f.Members, m)
		}
		return f
	})
}

// Create makes a ConfigMap for each member, named by its index.
func (f Family) Create(ctx context.Context, c client.Client, namespace string) ([]*corev1.ConfigMap, error) {
	made := make([]*corev1.ConfigMap, len(f.Members))
	for i, m := range f.Members {
		made[i] = &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strconv.Itoa(i), Finalizers: m.Finalizers},
		}
		if err := c.Create(ctx, made[i]); err != nil {
			return nil, err
		}
	}
	for i, m := range f.Members {
		for _, o := range m.Owners {
			owner := made[o.Index]
			made[i].OwnerReferences = append(made[i].OwnerReferences,
				metav1.OwnerReference{
					APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: &o.Blocks,
				})
		}
		if err := c.Update(ctx, made[i]); err != nil {
			return nil, err
		}
	}
	return made, nil
}
