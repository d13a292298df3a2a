package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// A lineage is an owner with all its dependents, or with a chain of them, and how it is deleted.
type lineage struct {
	deep   bool
	policy metav1.DeletionPropagation
}

func (l *lab) collecting(ctx context.Context) error {
	table := newTable(fmt.Sprintf("ms to collect\t%d\t%d\t", crowd/10, crowd))
	for _, row := range []struct {
		name string
		lineage
	}{
		{"wide", lineage{false, metav1.DeletePropagationBackground}},
		{"deep", lineage{true, metav1.DeletePropagationBackground}},
		{"wide, in the foreground", lineage{false, metav1.DeletePropagationForeground}},
		{"deep, in the foreground", lineage{true, metav1.DeletePropagationForeground}},
		{"wide, orphaned", lineage{false, metav1.DeletePropagationOrphan}},
	} {
		if !l.wanted.MatchString("scale collect " + row.name) {
			continue
		}
		var samples [2][]time.Duration
		for range 3 {
			for i, n := range []int{crowd / 10, crowd} {
				took, err := row.collect(ctx, n)
				if err != nil {
					return err
				}
				samples[i] = append(samples[i], took)
			}
		}
		few, many := median(samples[0]), median(samples[1])
		growth := float64(many) / float64(few)
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1fx\n", row.name, few.Milliseconds(), many.Milliseconds(), growth)
	}
	return table.Flush()
}

// collect times the deletion of the owner of n dependents, until the collector rests.
func (f lineage) collect(ctx context.Context, n int) (time.Duration, error) {
	cluster, err := memory.New(memory.Options{})
	if err != nil {
		return 0, err
	}
	c := cluster.Client()
	var root, owner *corev1.ConfigMap
	for i := range n + 1 {
		m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "node-" + strconv.Itoa(i)}}
		if owner != nil {
			m.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: new(true)},
			}
		}
		if err := c.Create(ctx, m); err != nil {
			return 0, err
		}
		if root == nil {
			root, owner = m, m
		} else if f.deep {
			owner = m
		}
	}
	cluster.Controllers.Drain(ctx)
	runtime.GC()
	started := clock()
	if err := c.Delete(ctx, root, client.PropagationPolicy(f.policy)); err != nil {
		return 0, err
	}
	cluster.Controllers.Drain(ctx)
	took := clock() - started
	var left corev1.ConfigMapList
	if err := c.List(ctx, &left); err != nil {
		return 0, err
	}
	if f.policy == metav1.DeletePropagationOrphan {
		left.Items = slices.DeleteFunc(left.Items, func(m corev1.ConfigMap) bool {
			return m.UID != root.UID && m.OwnerReferences == nil
		})
	}
	if len(left.Items) > 0 {
		return 0, fmt.Errorf("%d of %d dependents were not collected", len(left.Items), n)
	}
	return took, nil
}
