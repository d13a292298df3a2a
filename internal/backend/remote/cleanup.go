package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// offspring are the kinds that Kubernetes makes for a test's objects, owners first.
var offspring = []schema.GroupVersionKind{
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "apps", Version: "v1", Kind: "ReplicaSet"},
	{Group: "apps", Version: "v1", Kind: "ControllerRevision"},
	{Version: "v1", Kind: "Pod"},
	{Version: "v1", Kind: "PersistentVolumeClaim"},
	{Version: "v1", Kind: "Endpoints"},
	{Group: "discovery.k8s.io", Version: "v1", Kind: "EndpointSlice"},
}

// close ends the visit and removes what it made.
func (v *visit) close() error {
	v.writing.Lock()
	again := v.closed
	v.closed = true
	v.writing.Unlock()
	if again {
		return nil
	}
	defer v.host.visits.Add(-1)
	ctx := context.Background()

	// Webhooks go first, since they could refuse the rest. Namespaces and CRDs
	// go last, since they wait for their content.
	var webhooks, content, containers []*creation
	for a, made := range v.created {
		switch {
		case a.resource.Group == "admissionregistration.k8s.io":
			webhooks = append(webhooks, made)
		case a.resource == namespaces, memory.IsDefinition(made):
			containers = append(containers, made)
		default:
			content = append(content, made)
		}
	}
	for _, g := range v.guarded { // Even if somebody else made them, they would keep the namespace from going.
		if v.madeNamespace(g.object.Namespace) {
			content = append(content, g.object)
		}
	}
	err := v.removeAll(ctx, webhooks, nil)
	if len(webhooks) > 0 {
		time.Sleep(cachePause)
	}
	v.giveNotice(ctx, content)
	family := map[types.UID]bool{}
	for _, made := range content {
		family[made.UID] = true
	}
	err = errors.Join(err,
		v.removeAll(ctx, content, func(ctx context.Context) ([]*creation, error) { return v.findOffspring(ctx, family) }),
		v.removeAll(ctx, containers, nil),
		v.removeDefinitions(ctx))
	if err != nil {
		return fmt.Errorf("cleaning up: %w", err)
	}
	return nil
}

// notice is how long an operator in the cluster gets to finalize its objects, before its own Pods go.
const notice = 30 * time.Second

// giveNotice removes custom objects first, if their operator may be among the visit's workloads.
func (v *visit) giveNotice(ctx context.Context, content []*creation) {
	runs := func(obj *creation) bool { return obj.GroupVersionKind().Group == "apps" || obj.Kind == "Pod" }
	if v.host.Tenure == Local || !slices.ContainsFunc(content, runs) {
		return
	}
	custom := slices.DeleteFunc(slices.Clone(content), func(obj *creation) bool {
		return inject.IsBuiltinGroup(obj.GroupVersionKind().Group)
	})
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, notice, true, func(ctx context.Context) (bool, error) {
		custom = slices.DeleteFunc(custom, func(obj *creation) bool {
			left, err := v.remove(ctx, obj)
			return left == nil && err == nil
		})
		return len(custom) == 0, nil
	}) // What remains is tried again with the rest.
}

// removeAll removes objects, and those that more finds, until none is left.
func (v *visit) removeAll(
	ctx context.Context, objects []*creation, more func(context.Context) ([]*creation, error),
) error {
	var obstacle error
	known := map[types.UID]bool{}
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		objects = slices.DeleteFunc(objects, func(obj *creation) bool {
			known[obj.UID] = true
			left, err := v.remove(ctx, obj)
			if err == nil && (left == nil || v.needsNoWait(left)) {
				return true
			}
			if err == nil {
				err = fmt.Errorf("it is terminating, with the finalizers %q, which the test did not add", left.Finalizers)
			}
			if ctx.Err() == nil {
				obstacle = fmt.Errorf("%s %s remains: %w", obj.Kind, client.ObjectKeyFromObject(obj), err)
			}
			return false
		})
		if more != nil {
			found, err := more(ctx)
			if err != nil {
				return false, err
			}
			objects = append(objects, slices.DeleteFunc(found, func(obj *creation) bool { return known[obj.UID] })...)
		}
		return len(objects) == 0, nil
	})
	if err != nil && len(objects) > 0 {
		return errors.Join(obstacle, err)
	}
	return err
}

// needsNoWait reports whether a deleted object can be left to go in its own time. That is so
// in a namespace with a generated name, which nobody will ask for again. A CRD that the
// visit installed goes only after its objects, so those are waited for.
func (v *visit) needsNoWait(obj *creation) bool {
	name := obj.Namespace
	if obj.Kind == "Namespace" {
		name = obj.Name
	}
	namespace := v.created[address{resource: namespaces, name: name}]
	generated := namespace != nil && namespace.GenerateName != ""
	return generated && v.host.Tenure != Local && !slices.ContainsFunc(v.definitions, func(crd *definition) bool {
		return servedKind(crd).GroupKind() == obj.GroupVersionKind().GroupKind()
	})
}

// remove deletes exactly this object, never a namesake, and takes the visit's own
// finalizers off it. It returns the object if it was still there after the deletion.
func (v *visit) remove(ctx context.Context, obj *creation) (left *creation, err error) {
	admin := v.host.admin
	err = admin.Delete(ctx, obj.DeepCopy(), client.Preconditions{UID: &obj.UID},
		client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
	left = &creation{TypeMeta: obj.TypeMeta}
	if err == nil || apierrors.IsConflict(err) {
		err = admin.Get(ctx, client.ObjectKeyFromObject(obj), left)
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && left.UID != obj.UID {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	left.TypeMeta = obj.TypeMeta

	if kept := v.foreignFinalizers(left); len(kept) < len(left.Finalizers) {
		return left, backend.KeepFinalizers(ctx, admin, left.DeepCopy(), kept)
	}
	if obj.Kind == "Namespace" && v.host.Tenure == Local {
		// It is empty by now, and the real controller would take five seconds.
		emptied := &corev1.Namespace{
			ObjectMeta: left.ObjectMeta, Status: corev1.NamespaceStatus{Phase: corev1.NamespaceTerminating},
		}
		return left, client.IgnoreNotFound(admin.SubResource("finalize").Update(ctx, emptied))
	}
	return left, nil
}

// findOffspring returns what Kubernetes made for the family, and adds it to it.
func (v *visit) findOffspring(ctx context.Context, family map[types.UID]bool) ([]*creation, error) {
	alone := v.host.Tenure >= Owned && v.host.visits.Load() == 1
	var found []*creation
	search := func(kind schema.GroupVersionKind, namespace string) error {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := v.host.admin.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, obj := range list.Items {
			obj.SetGroupVersionKind(kind)
			system := obj.Name == "kubernetes" || strings.HasPrefix(namespace, "kube-")
			if alone && !system || v.madeNamespace(namespace) ||
				slices.ContainsFunc(v.claimants, func(set claimant) bool { return set.made(&obj) }) ||
				slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool {
					return family[ref.UID]
				}) {
				family[obj.UID], found = true, append(found, &obj)
			}
		}
		return nil
	}
	for _, namespace := range slices.Sorted(maps.Keys(v.namespaces)) {
		for _, kind := range offspring {
			if namespace == "" {
				break
			}
			if err := search(kind, namespace); err != nil {
				return nil, err
			}
		}
	}
	if v.host.Tenure == Local {
		if err := search(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), ""); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// removeDefinitions removes the CRDs that the visit installed, unless somebody
// else has come to use them.
func (v *visit) removeDefinitions(ctx context.Context) error {
	h := v.host
	for _, crd := range v.definitions {
		kind, users := servedKind(crd), &metav1.PartialObjectMetadataList{}
		users.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := h.admin.List(ctx, users, client.Limit(1)); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
		if len(users.Items) == 0 && h.visits.Load() == 1 {
			if err := h.removeDefinition(ctx, crd); err != nil {
				return err
			}
		}
	}
	return nil
}
