package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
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
	err := v.removeAll(ctx, webhooks, nil)
	if len(webhooks) > 0 {
		time.Sleep(cachePause)
	}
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

// removeAll removes objects, and those that more finds, until none is left.
func (v *visit) removeAll(ctx context.Context, objects []*creation, more func(context.Context) ([]*creation, error)) error {
	var refusal error
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		objects = slices.DeleteFunc(objects, func(obj *creation) bool {
			gone, err := v.remove(ctx, obj)
			if err != nil && ctx.Err() == nil {
				refusal = err
			}
			return gone
		})
		if more != nil {
			found, err := more(ctx)
			if err != nil {
				return false, err
			}
			objects = append(objects, slices.DeleteFunc(found, func(obj *creation) bool {
				return slices.ContainsFunc(objects, func(known *creation) bool { return known.UID == obj.UID })
			})...)
		}
		return len(objects) == 0, nil
	})
	if err != nil && len(objects) > 0 {
		return fmt.Errorf("%s %s remains: %w", objects[0].Kind, client.ObjectKeyFromObject(objects[0]), errors.Join(err, refusal))
	}
	return err
}

// remove takes one step towards the end of exactly this object, and never
// touches a namesake.
func (v *visit) remove(ctx context.Context, obj *creation) (gone bool, err error) {
	admin, local := v.host.admin, v.host.Tenure == Local
	err = admin.Delete(ctx, obj.DeepCopy(), client.Preconditions{UID: &obj.UID}, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
	live := &creation{TypeMeta: obj.TypeMeta}
	if err == nil || apierrors.IsConflict(err) {
		err = admin.Get(ctx, client.ObjectKeyFromObject(obj), live)
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && live.UID != obj.UID {
		return true, nil
	} else if err != nil {
		return false, err
	}

	// Kubernetes' own finalizers guard real volumes and load balancers.
	kept := slices.DeleteFunc(slices.Clone(live.Finalizers), func(f string) bool {
		return !strings.Contains(f, "apiextensions.k8s.io") && (local || !strings.Contains(f, "kubernetes.io/"))
	})
	if len(kept) < len(live.Finalizers) {
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": obj.UID, "finalizers": kept}})
		if err != nil {
			return false, err
		}
		return false, client.IgnoreNotFound(admin.Patch(ctx, obj.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
	}
	if obj.Kind == "Namespace" && local {
		// It is empty by now, and the real controller would take five seconds.
		emptied := &corev1.Namespace{ObjectMeta: live.ObjectMeta, Status: corev1.NamespaceStatus{Phase: corev1.NamespaceTerminating}}
		return false, client.IgnoreNotFound(admin.SubResource("finalize").Update(ctx, emptied))
	}
	// Nobody will ask for a generated name again.
	return obj.Kind == "Namespace" && obj.GenerateName != "", nil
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
			if alone && !system || v.madeNamespace(namespace) || v.madeClaim(&obj) ||
				slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return family[ref.UID] }) {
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

// madeClaim reports whether obj is a claim that Kubernetes made, without an
// owner, for one of the visit's StatefulSets.
func (v *visit) madeClaim(obj *creation) bool {
	if obj.Kind != "PersistentVolumeClaim" {
		return false
	}
	for _, set := range v.created {
		if set.Kind == "StatefulSet" && set.Namespace == obj.Namespace && !obj.CreationTimestamp.Before(&set.CreationTimestamp) &&
			regexp.MustCompile("-"+regexp.QuoteMeta(set.Name)+`-\d+$`).MatchString(obj.Name) {
			return true
		}
	}
	return false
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
