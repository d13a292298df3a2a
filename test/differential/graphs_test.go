//go:build real

package differential

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/testutil/ownertest"
)

// describe returns what is left in a namespace.
func describe(ctx context.Context, c client.Client, namespace string) string {
	var list corev1.ConfigMapList
	check(c.List(ctx, &list, client.InNamespace(namespace)))
	var lines []string
	for _, cm := range list.Items {
		var owners []string
		for _, ref := range cm.OwnerReferences {
			owners = append(owners, ref.Name)
		}
		lines = append(lines, fmt.Sprintf("%s terminating=%t finalizers=%v owners=%v",
			cm.Name, cm.DeletionTimestamp != nil, cm.Finalizers, owners))
	}
	return strings.Join(lines, "\n")
}

// TestRandomOwnership lets the real collector judge ours. Its workers race, so
// it must come to rest in a state that ours reaches in some order of its tasks.
func TestRandomOwnership(t *testing.T) {
	ctx := t.Context()
	genuine := must(client.New(realPlane(t, false).Config, client.Options{}))
	rapid.Check(t, func(t *rapid.T) {
		family := ownertest.Families().Draw(t, "family")
		begin := func(c client.Client, namespace string) {
			check(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
			members := must(family.Create(ctx, c, namespace))
			check(c.Delete(ctx, members[family.Victim], client.PropagationPolicy(family.Policy)))
		}
		reachable, explored := map[string]bool{}, uint64(0)
		explore := func(orders uint64) {
			for ; explored < orders; explored++ {
				cluster, order := newCluster(false), rand.New(rand.NewPCG(explored, 0))
				begin(cluster.Client(), "family")
				for tasks := cluster.Controllers.Pending(); len(tasks) > 0; tasks = cluster.Controllers.Pending() {
					check(cluster.Controllers.Run(ctx, tasks[order.IntN(len(tasks))]))
				}
				reachable[describe(ctx, cluster.Client(), "family")] = true
				cluster.Close()
			}
		}
		explore(20)

		namespace := newNamespace()
		begin(genuine, namespace)
		state, since := "", time.Now()
		for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(30 * time.Millisecond) {
			if now := describe(ctx, genuine, namespace); now != state {
				state, since = now, time.Now()
			} else if time.Since(since) > 250*time.Millisecond {
				if reachable[state] {
					return
				}
				explore(1000)
			}
		}
		t.Fatalf("the real collector left\n%s\nand ours one of\n%s",
			state, strings.Join(slices.Sorted(maps.Keys(reachable)), "\n--\n"))
	})
}
