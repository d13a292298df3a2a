package story

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
)

// ErrNoStandIns is the error of a step that needs the workload stand-ins where there are none.
var ErrNoStandIns = errors.New(
	"there is no kubelet stand-in: set Cluster.Workloads, on a backend that runs the stand-ins")

// Pods waits for rest, and sets the fate of the Pod that obj names or of all Pods under it.
func Pods(obj client.Object, fate controllers.Fate) Draft {
	obj = Snapshot(obj)
	return NewDraft(func(scheme *runtime.Scheme) (Step, error) {
		t, err := NewTarget(obj, scheme)
		if err != nil {
			return Step{}, err
		}
		do := func(ctx context.Context, env Env) error {
			standIns := env.Workloads()
			if standIns == nil {
				return ErrNoStandIns
			}
			live, err := t.Get(ctx, env)
			if live == nil || client.IgnoreNotFound(err) != nil {
				return err
			}
			if fate == controllers.Evict {
				return standIns.Evict(t.Kind, client.ObjectKeyFromObject(live))
			}
			standIns.Direct(t.Kind, client.ObjectKeyFromObject(live), fate)
			return nil
		}
		return Step{
			Name: "direct the Pods of " + t.String() + ": " + string(fate), Timing: Rested, Target: t.Key(), Do: do,
		}, nil
	})
}

// BreakPods waits for rest, and has each Pod fail whose spec holds the text.
func BreakPods(text string) Draft {
	var mistake error
	if text == "" {
		mistake = errors.New("the text that breaks Pods is empty")
	}
	return AtRest("crash the Pods that hold "+text, mistake, func(env Env) error {
		if env.Workloads() == nil {
			return ErrNoStandIns
		}
		env.Workloads().Break(text)
		return nil
	})
}

// Edit applies changes to the content of the live object that obj names, and does so again after a conflict.
func Edit[C any](obj client.Object, changes []C, apply func(map[string]any, C) error) Draft {
	return onExisting("update ", nil, obj, func(ctx context.Context, env Env, t Target) error {
		return retry.OnError(conflictRetries, apierrors.IsConflict, func() error {
			live, err := t.content(ctx, env)
			for _, change := range changes {
				if err == nil {
					err = apply(live.Object, change)
				}
			}
			if err != nil {
				return err
			}
			return env.Client().Update(ctx, live)
		})
	})
}

// Patch applies a merge patch in JSON to the live object that obj names.
func Patch(obj client.Object, patch []byte) Draft {
	return onExisting("update ", nil, obj, func(ctx context.Context, env Env, t Target) error {
		live, err := t.Get(ctx, env)
		if err != nil {
			return err
		}
		return env.Client().Patch(ctx, live, client.RawPatch(types.MergePatchType, patch))
	})
}

// content is Get for any Go type of target.
func (t Target) content(ctx context.Context, env Env) (*unstructured.Unstructured, error) {
	like := &unstructured.Unstructured{}
	like.SetNamespace(t.object.GetNamespace())
	like.SetName(t.object.GetName())
	like.SetLabels(t.object.GetLabels())
	t.object = like
	live, err := t.Get(ctx, env)
	content, _ := live.(*unstructured.Unstructured)
	return content, err
}

// CreateWithStatus is [Create], and then gives the object the status that it was written with, if any.
func CreateWithStatus(obj *unstructured.Unstructured) Draft {
	status, _ := obj.Object["status"].(map[string]any)
	return Group(func(scheme *runtime.Scheme) ([]Step, error) {
		steps, err := Compile([]Draft{Create(obj)}, scheme)
		if err != nil || len(status) == 0 {
			return steps, err
		}
		create := steps[0].Do
		steps[0].Do = func(ctx context.Context, env Env) error {
			if err := create(ctx, env); err != nil {
				return err
			}
			live, err := Target{object: obj, Kind: obj.GroupVersionKind()}.content(ctx, env)
			if err != nil {
				return err
			}
			live.Object["status"] = runtime.DeepCopyJSON(status)
			return client.IgnoreNotFound(env.Client().Status().Update(ctx, live)) // its kind may have no such subresource
		}
		return steps, nil
	})
}

// Restore waits for rest, and replaces an object and all that it owns by copies with new UIDs, as a backup tool does:
// with no status and no owners. The controllers then restart.
func Restore(obj client.Object) Draft {
	obj = Snapshot(obj)
	return NewDraft(func(scheme *runtime.Scheme) (Step, error) {
		t, err := NewTarget(obj, scheme)
		do := func(ctx context.Context, env Env) error {
			root, err := t.content(ctx, env)
			if err != nil {
				return err
			}
			return errors.Join(restore(ctx, env, root), env.Restart())
		}
		if err != nil {
			return Step{}, err
		}
		return Step{Name: "restore " + t.String() + " from a backup", Timing: Rested, Target: t.Key(), Do: do}, nil
	})
}

func restore(ctx context.Context, env Env, root *unstructured.Unstructured) error {
	c, backup := env.Client(), []*unstructured.Unstructured{root}
	for _, key := range env.Keys() {
		mapping, err := c.RESTMapper().RESTMapping(key.GroupKind())
		if err != nil || key.Cluster != "" || key.Namespace != root.GetNamespace() && root.GetNamespace() != "" {
			continue
		}
		child := &unstructured.Unstructured{}
		child.SetGroupVersionKind(mapping.GroupVersionKind)
		if c.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, child) == nil &&
			slices.ContainsFunc(child.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
				return ref.UID == root.GetUID()
			}) {
			backup = append(backup, child)
		}
	}
	for _, obj := range backup {
		bare := obj.DeepCopy()
		err := c.Patch(ctx, bare, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		if err = errors.Join(err, c.Delete(ctx, bare, client.GracePeriodSeconds(0),
			client.PropagationPolicy(metav1.DeletePropagationBackground))); err != nil {
			return err
		}
	}
	for _, obj := range slices.Backward(backup) {
		for _, name := range []string{
			"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences",
		} {
			unstructured.RemoveNestedField(obj.Object, "metadata", name)
		}
		delete(obj.Object, "status")
		if obj.GetKind() == "Job" { // its selector holds its UID
			continue
		}
		if err := c.Create(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}
