package story

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/backend"
)

// Create creates the object, once a namesake has gone. With no namespace it goes into
// "default". An owner reference with no UID gets that of the living owner of its name.
func Create(obj client.Object) Draft {
	obj = Snapshot(obj)
	return NewDraft(func(scheme *runtime.Scheme) (Step, error) {
		kind, err := KindOf(obj, scheme)
		if err != nil {
			return Step{}, err
		}
		t := Target{object: obj, Kind: kind}
		step := Step{
			Name: "create " + t.String(), Target: t.Key(), Creates: obj, Do: func(ctx context.Context, env Env) error {
				return t.create(ctx, env)
			},
		}
		if obj.GetName() != "" {
			step.Ready = func(ctx context.Context, env Env) error {
				err := t.exists(ctx, env)
				if err == nil {
					return errors.New("it exists already")
				}
				return client.IgnoreNotFound(err)
			}
		}
		return step, nil
	})
}

func (t Target) create(ctx context.Context, env Env) error {
	c := env.Client()
	namespace, err := t.Namespace(env)
	if err != nil {
		return err
	}
	obj := Snapshot(t.object)
	obj.SetNamespace(namespace)
	obj.SetResourceVersion("")
	obj.SetUID("")
	if err := backend.CompleteOwners(obj, c.Scheme()); err != nil {
		return err
	}
	refs := slices.Clone(obj.GetOwnerReferences())
	for i, ref := range refs {
		if ref.UID == "" {
			owner, err := lookUpOwner(ctx, c, namespace, ref)
			if err != nil {
				return fmt.Errorf("finding its owner: %w", err)
			}
			refs[i].UID = owner.UID
			obj.SetOwnerReferences(refs)
		}
	}
	return c.Create(ctx, obj)
}

// Update edits the live object that obj names, and does so again after a conflict.
func Update[O client.Object](obj O, edit func(O)) Draft {
	return update("update ", obj, edit, func(ctx context.Context, c client.Client, live O) error {
		return c.Update(ctx, live)
	})
}

// UpdateStatus is [Update] for the status subresource, to play the part of another controller.
func UpdateStatus[O client.Object](obj O, edit func(O)) Draft {
	return update("update status of ", obj, edit, func(ctx context.Context, c client.Client, live O) error {
		return c.Status().Update(ctx, live)
	})
}

// conflictRetries outlasts a controller that writes as fast as it can, on a real clock.
var conflictRetries = wait.Backoff{Steps: 100, Duration: retry.DefaultRetry.Duration}

func update[O client.Object](
	verb string, obj O, edit func(O), write func(context.Context, client.Client, O) error,
) Draft {
	return onExisting(verb, nil, obj, func(ctx context.Context, env Env, t Target) error {
		return retry.OnError(conflictRetries, apierrors.IsConflict, func() error {
			live, err := t.Get(ctx, env)
			if err != nil {
				return err
			}
			edit(live.(O))
			return write(ctx, env.Client(), live.(O))
		})
	})
}

// Delete deletes the live object that obj names. It does not wait for it to go.
func Delete(obj client.Object, opts ...client.DeleteOption) Draft {
	policy := new(client.DeleteOptions).ApplyOptions(opts).PropagationPolicy
	return onExisting("delete ", policy, obj, func(ctx context.Context, env Env, t Target) error {
		live, err := t.metadata(ctx, env)
		if err != nil {
			return err
		}
		return env.Client().Delete(ctx, live, opts...)
	})
}

// onExisting makes a step that waits for its target to exist. Policy is that of a delete, or nil.
func onExisting(
	verb string, policy *metav1.DeletionPropagation, obj client.Object, do func(context.Context, Env, Target) error,
) Draft {
	obj = Snapshot(obj)
	return NewDraft(func(scheme *runtime.Scheme) (Step, error) {
		t, err := NewTarget(obj, scheme)
		if err != nil {
			return Step{}, err
		}
		step := Step{
			Name: verb + t.String(), Target: t.Key(),
			Ready: func(ctx context.Context, env Env) error { return t.exists(ctx, env) },
			Do:    func(ctx context.Context, env Env) error { return do(ctx, env, t) },
		}
		if policy != nil {
			step.Name, step.Orphans = step.Name+" ("+string(*policy)+")", *policy == metav1.DeletePropagationOrphan
		}
		return step, nil
	})
}
