package keeper_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// BenchmarkUnchanged reconciles the database's eleven children under a manager, with nothing to change.
func BenchmarkUnchanged(b *testing.B) {
	b.Run("keeper", func(b *testing.B) {
		measure(b, func(s *site, mgr manager.Manager) (func() error, error) {
			r, err := keeper.SetupReconciler(mgr, s.adding(s.Declared()...))
			return func() error {
				_, err := r.Reconcile(s.ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(s.db)})
				return err
			}, err
		})
	})
	for name, write := range map[string]func(context.Context, client.Client, client.Object) error{
		"CreateOrUpdate": createOrUpdate, "apply": plainApply,
	} {
		b.Run(name, func(b *testing.B) {
			measure(b, func(s *site, mgr manager.Manager) (func() error, error) {
				return func() (err error) {
					for _, child := range s.Declared() {
						err = errors.Join(err, write(s.ctx, mgr.GetClient(), child))
					}
					return err
				}, nil
			})
		})
	}
}

// createOrUpdate is the least that it can cost: its callback compares no content.
func createOrUpdate(ctx context.Context, c client.Client, child client.Object) error {
	obj := object.Copy(child)
	_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error {
		maps.Copy(obj.GetLabels(), child.GetLabels())
		return nil
	})
	return err
}

func plainApply(ctx context.Context, c client.Client, child client.Object) error {
	kind, err := c.GroupVersionKindFor(child)
	if err != nil {
		return err
	}
	u, err := object.Unstructured(child, kind)
	if err != nil {
		return err
	}
	unstructured.RemoveNestedField(u.Object, "status")
	body, err := json.Marshal(u)
	return errors.Join(err,
		c.Patch(ctx, u, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("peer"), client.ForceOwnership))
}

func measure(b *testing.B, setup func(*site, manager.Manager) (func() error, error)) {
	s := openSite(b, fixtures.Options{})
	defer func() { s.stop() }()
	var pass func() error
	s.manage(func(mgr manager.Manager) (err error) {
		pass, err = setup(s, mgr)
		return err
	})
	s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
	time.Sleep(5 * time.Second) // for the controller, if there is one, to come to rest
	s.Eventually(pass).Should(Succeed())
	time.Sleep(5 * time.Second)
	b.ReportAllocs()
	made := s.requests(func() {
		for b.Loop() {
			if err := pass(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.ReportMetric(float64(len(made))/float64(b.N), "requests/op")
}
