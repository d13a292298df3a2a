package conformance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/conformance"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// The implementations here are what one would write first. Each does the basics.

func naiveSyncer(s syncer.Syncer[client.Object]) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		obj := s.Object
		if s.Mode == syncer.Remove {
			return "", client.IgnoreNotFound(s.Client.Delete(ctx, obj))
		}
		converge, before := controllerutil.CreateOrUpdate, obj.DeepCopyObject()
		if s.Mode == syncer.CreateOrPatch {
			converge = controllerutil.CreateOrPatch
		}
		operation, err := converge(ctx, s.Client, obj, func() error {
			if err := s.Mutate(obj); err != nil || s.Owner == nil {
				return err
			}
			return controllerutil.SetControllerReference(s.Owner, obj, s.Client.Scheme())
		})
		s.Recorder.Eventf(s.Owner, nil, corev1.EventTypeNormal,
			fmt.Sprintf("%T", obj), "Sync", fmt.Sprint(operation, err))
		return cmp.Diff(before, obj), err
	}
}

var naiveClaimer = conformance.ClaimerAdapter{
	Claim: func(
		c claimer.Claimer[client.Object], ctx context.Context, candidates []client.Object,
	) (owned []client.Object, err error) {
		for _, obj := range candidates {
			patch := client.StrategicMergeFrom(obj.DeepCopyObject().(client.Object))
			matches, ours := c.Selector.Matches(labels.Set(obj.GetLabels())), metav1.IsControlledBy(obj, c.Owner)
			if matches && controllerutil.SetControllerReference(c.Owner, obj, c.Client.Scheme()) == nil {
				controllerutil.AddFinalizer(obj, c.Finalizers[0])
				owned = append(owned, obj)
			} else if ours && controllerutil.RemoveControllerReference(c.Owner, obj, c.Client.Scheme()) == nil {
				controllerutil.RemoveFinalizer(obj, c.Finalizers[0])
			}
			err = errors.Join(err, c.Client.Patch(ctx, obj, patch))
		}
		return owned, err
	},
	Handler: func(_ client.Client, _ client.Object, label string) (handler.EventHandler, error) {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
			name := obj.GetLabels()[label]
			if ref := metav1.GetControllerOf(obj); ref != nil && ref.Kind == "ConfigMap" {
				name = ref.Name
			}
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}}}
		}), nil
	},
}

// naiveSet applies objects, then lists them by version in a ConfigMap that is
// named after the owner.
type naiveSet struct {
	client.Client
	namespace, version string
	owner              client.Object
}

type inventory map[string][]*unstructured.Unstructured

func naiveTracker(c client.Client, o tracker.Options) (func(client.Object, tracker.Scope) conformance.TrackedSet, error) {
	return func(owner client.Object, scope tracker.Scope) conformance.TrackedSet {
		return naiveSet{c, o.Namespace, fmt.Sprint(scope.Version, owner.GetGeneration()), owner}
	}, nil
}

func (s naiveSet) edit(ctx context.Context, change func(inventory) error) error {
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.owner.GetName() + "-" + s.owner.GetNamespace()},
	}
	_, err := controllerutil.CreateOrUpdate(ctx, s.Client, record, func() error {
		listed := inventory{}
		_ = json.Unmarshal([]byte(record.Data["inventory"]), &listed)
		if err := change(listed); err != nil {
			return err
		}
		text, err := json.Marshal(listed)
		record.Data = map[string]string{"inventory": string(text)}
		return err
	})
	return err
}

func (s naiveSet) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		err := s.Patch(ctx, obj.DeepCopy(), client.Merge)
		if err != nil {
			err = s.Create(ctx, obj.DeepCopy())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s naiveSet) Dispatch(
	ctx context.Context, batch []tracker.Manifest, _ tracker.DispatchOptions,
) ([]tracker.Result, error) {
	var objects []*unstructured.Unstructured
	for _, m := range batch {
		kind, err := s.GroupVersionKindFor(m.Object)
		if err != nil {
			return nil, err
		}
		m.Object.GetObjectKind().SetGroupVersionKind(kind)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m.Object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return nil, s.edit(ctx, func(listed inventory) error {
		listed[s.version] = append(listed[s.version], objects...)
		return s.apply(ctx, objects)
	})
}

func (s naiveSet) Confirm(context.Context) error { return nil }

func (s naiveSet) Delete(ctx context.Context, batch []tracker.Manifest) error {
	return s.Client.Delete(ctx, batch[0].Object)
}

func (s naiveSet) Repair(ctx context.Context) ([]tracker.Result, error) {
	return nil, s.edit(ctx, func(listed inventory) error { return s.apply(ctx, listed[s.version]) })
}

func (s naiveSet) Collect(ctx context.Context, _ tracker.CollectOptions) (tracker.Progress, error) {
	return tracker.Progress{Done: true}, s.edit(ctx, func(listed inventory) error {
		for _, objects := range listed {
			for _, obj := range objects {
				wanted := slices.ContainsFunc(listed[s.version], func(w *unstructured.Unstructured) bool {
					return w.GetName() == obj.GetName() && w.GetAPIVersion() == obj.GetAPIVersion()
				})
				if wanted && s.owner.GetDeletionTimestamp() == nil ||
					s.Get(ctx, client.ObjectKeyFromObject(obj), obj.DeepCopy()) != nil {
					continue
				}
				if err := s.Client.Delete(ctx, obj.DeepCopy()); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s naiveSet) Contains(ctx context.Context, ref tracker.Ref) (found bool, err error) {
	err = s.edit(ctx, func(listed inventory) error {
		found = slices.ContainsFunc(listed[s.version], func(u *unstructured.Unstructured) bool {
			return u.GetName() == ref.Name
		})
		return nil
	})
	return found, err
}

func (s naiveSet) Revise(
	ctx context.Context, component string, state json.RawMessage,
) (*appsv1.ControllerRevision, error) {
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: component},
		Data:       runtime.RawExtension{Raw: state},
	}
	return revision, s.Create(ctx, revision)
}

func TestNaiveImplementationsFailByName(t *testing.T) {
	ctx, c := t.Context(), fixtures.New(t, fixtures.Options{}).Client()
	for _, test := range []struct {
		err  error
		want string
	}{
		{
			conformance.Syncer(ctx, c, naiveSyncer),
			`needless-write wrong-target terminating-owner failed-read vanished-object
			unknown-mode nil-owner concurrent-edit leaked-payload reused-syncer wrong-removal event-text`,
		},
		{conformance.Claimer(ctx, c, naiveClaimer), `terminating vanished-object stale-owner owner-reads changed-object
			custom-resource modified-cache moved-label other-group eager-handler empty-selector`},
		{
			conformance.Tracker(ctx, c, naiveTracker),
			`needless-write foreign-object crash-before-apply lost-reply crash-midway
			crash-after-tombstone crash-after-revision stale-owner reused-version cache-miss unreachable-cluster replaced-object
			colliding-owners changed-entry racing-sharers leaked-payload dropped-key slow-recreation unordered-batch
			hidden-dependent dependency-cycle failed-deletion reused-tracker corrupt-record bad-input`,
		},
	} {
		var joined interface{ Unwrap() []error }
		if !errors.As(test.err, &joined) {
			t.Fatalf("got %v, want failures", test.err)
		}
		var got []string
		for _, err := range joined.Unwrap() {
			var failure *conformance.Failure
			if errors.As(err, &failure) && strings.HasPrefix(err.Error(), "pitfall "+failure.Pitfall+" (") {
				got = append(got, failure.Pitfall)
			}
		}
		if diff := cmp.Diff(strings.Fields(test.want), got); diff != "" {
			t.Errorf("pitfalls found (-want +got):\n%s\n%v", diff, test.err)
		}
	}
}
