package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

func keeperRows() []libraryRow {
	scale := func(d *appsv1.Deployment, i int) { d.Spec.Replicas = new(int32(i + 1)) }
	rows := []libraryRow{
		syncRow("sync unchanged", deployment, func(d *appsv1.Deployment, _ int) { scale(d, 0) }),
		syncRow("sync changed", deployment, scale),
		syncRow("sync 500 KB unchanged", large, func(m *corev1.ConfigMap, _ int) { m.Data["round"] = "none" }),
		syncRow("sync 500 KB changed", large, setRound),
		{name: "dispatch 500 KB unchanged", ours: dispatching(1, large, false)},
		{name: "dispatch 500 KB changed", ours: dispatching(1, large, true)},
	}
	for _, n := range []int{10, 1000} {
		rows = append(rows,
			libraryRow{
				fmt.Sprintf("dispatch %d unchanged", n), dispatching(n, small, false),
				applyingAll(n, false), "plain apply",
			},
			libraryRow{
				fmt.Sprintf("dispatch %d changed", n), dispatching(n, small, true), applyingAll(n, true), "plain apply",
			},
			libraryRow{name: fmt.Sprintf("claim %d kept", n), ours: claiming(n)},
			libraryRow{name: fmt.Sprintf("poll %d", n), ours: polling(n)},
		)
	}
	return rows
}

func setRound(m *corev1.ConfigMap, i int) { m.Data["round"] = strconv.Itoa(i) }

// syncRow compares the syncer with controllerutil, which makes no diff and no event.
func syncRow[T client.Object](name string, build func(string, int) T, edit func(T, int)) libraryRow {
	ours := func(ctx context.Context, c client.Client, obj T, i int) error {
		_, err := syncer.Syncer[T]{
			Client: c, Object: obj, Mutate: func(obj T) error { edit(obj, i); return nil },
		}.Sync(ctx)
		return err
	}
	peer := func(ctx context.Context, c client.Client, obj T, i int) error {
		_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error { edit(obj, i); return nil })
		return err
	}
	return libraryRow{name, among(1, build, ours), among(1, build, peer), "CreateOrUpdate"}
}

func dispatching(n int, build func(string, int) *corev1.ConfigMap, changes bool) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		owner, manifests := widget(namespace, 0), make([]tracker.Manifest, n)
		for i := range manifests {
			manifests[i].Object = build(namespace, i)
		}
		t, err := tracker.New(c, tracker.Options{Namespace: metav1.NamespaceSystem})
		return func(round int) error {
			for i := 0; changes && i < n; i++ {
				setRound(manifests[i].Object.(*corev1.ConfigMap), round)
			}
			_, err := t.For(owner, tracker.Scope{}).Dispatch(ctx, manifests,
				tracker.DispatchOptions{Complete: true, Repair: true})
			return err
		}, errors.Join(err, c.Create(ctx, owner))
	}
}

// applyingAll sends each object with server-side apply, and keeps no record.
func applyingAll(n int, changes bool) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		return func(round int) error {
			for i := range n {
				m := small(namespace, i)
				if changes {
					setRound(m, round)
				}
				intent := corev1ac.ConfigMap(m.Name, namespace).WithLabels(m.Labels).WithData(m.Data)
				if err := c.Apply(ctx, intent, client.FieldOwner("bench"), client.ForceOwnership); err != nil {
					return err
				}
			}
			return nil
		}, nil
	}
}

func claiming(n int) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		owner, children, err := family(ctx, c, namespace, n)
		claim := claimer.Claimer[*corev1.ConfigMap]{
			Client: c, Owner: owner, Selector: labels.SelectorFromSet(small("", 0).Labels),
		}
		return func(int) error { _, err := claim.Claim(ctx, children); return err }, err
	}
}

func polling(n int) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		p, err := poller.New(c, poller.Options{})
		refs := make([]poller.Ref, n)
		for i := 0; i < n && err == nil; i++ {
			d := deployment(namespace, i)
			refs[i], err = poller.Ref{
				Group: "apps", Kind: "Deployment", Namespace: namespace, Name: d.Name,
			}, c.Create(ctx, d)
		}
		return func(int) error { _, err := p.Once(ctx, refs); return err }, err
	}
}
