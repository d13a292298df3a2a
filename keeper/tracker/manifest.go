package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Manifest is an object to deploy. Only Object is required.
type Manifest struct {
	// Object is typed or unstructured, and is never modified. Its namespace
	// defaults to the owner's. Its status and server-set metadata are ignored.
	Object client.Object
	// Cluster is a name for Options.Connector, or empty for the owner's.
	Cluster   string
	Component Component
	// Role, such as "workload", and Trait, such as "ingress", are for policies
	// to select.
	Role, Trait string
	// Policy is for this object alone, and goes before Scope.Policies.
	Policy policy.Object
	// Wave orders a dispatch. An object is created or changed only once those of
	// all lower waves are ready, as DispatchOptions.Ready judges.
	Wave int
	// Edit, if set, is given the stored object, or a copy of Object if there is
	// none, and changes it in place. Only its changes are written, so it suits values
	// that are generated once. It may run more than once.
	Edit func(*unstructured.Unstructured) error
}

// items turns manifests into items with their identity settled and admitted.
func (c *call) items(ctx context.Context, manifests []Manifest) []*item {
	items := make([]*item, len(manifests))
	for i, m := range manifests {
		desired, err := c.normalise(m.Object)
		if err != nil {
			items[i] = &item{
				desired: &unstructured.Unstructured{}, wave: m.Wave, err: fmt.Errorf("manifest %d: %w", i, err),
			}
			continue
		}
		kind := desired.GroupVersionKind()
		it := &item{desired: desired, wave: m.Wave, edit: m.Edit, err: m.Policy.Validate()}
		it.Entry = Entry{
			Ref:     Ref{m.Cluster, kind.Group, kind.Kind, desired.GetNamespace(), desired.GetName()},
			Version: kind.Version, Component: m.Component.clone(), Role: m.Role, Trait: m.Trait,
		}
		it.Policy = m.Policy
		it.Policy.ApplyOnce, it.Policy.RecreateOn = cloneList(m.Policy.ApplyOnce), cloneList(m.Policy.RecreateOn)
		items[i] = it
	}
	defined := definitions(items)
	seen := map[Ref]bool{}
	for _, it := range items {
		if it.err != nil {
			continue
		}
		it.target = c.target(ctx, it.entry)
		if it.err = c.place(it, defined); it.err == nil && seen[it.Ref] {
			it.err = errors.New("it is in the batch twice")
		}
		seen[it.Ref] = true
	}
	return items
}

// place settles an item's namespace and admits it.
func (c *call) place(it *item, defined map[Ref]*item) error {
	if it.target.err != nil {
		return it.target.err
	}
	var namespaced bool
	if crd := defined[kindRef(it.Ref)]; crd != nil {
		namespaced = nested(crd.desired, "spec", "scope") != "Cluster"
	} else if mapping, err := object.Mapper(it.target.client).RESTMapping(it.groupKind(), it.Version); err != nil {
		return err
	} else {
		namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	if !namespaced {
		it.Namespace = ""
	} else if it.Namespace = cmp.Or(it.Namespace, c.owner.GetNamespace()); it.Namespace == "" {
		return errors.New("it needs a namespace")
	}
	it.desired.SetNamespace(it.Namespace)
	if it.groupKind() == object.Secret && strings.HasPrefix(nested(it.desired, "type"), record.HeadType) {
		return fmt.Errorf("%w: it would pass for a record", ErrDenied)
	}
	return c.tracker.options.Admission.check(it.Ref, c.owner.GetNamespace())
}

// normalise returns a copy of obj that holds only what its author chose.
func (c *call) normalise(obj client.Object) (*unstructured.Unstructured, error) {
	if object.IsNil(obj) || obj.GetName() == "" {
		return nil, errors.New("the object is nil or has no name")
	}
	kind, err := c.tracker.client.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	content, err := object.Fields(obj)
	if err != nil {
		return nil, err
	}
	fields.DropNulls(content)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return !slices.Contains([]string{
			"name", "namespace", "labels", "annotations", "finalizers", "ownerReferences",
		}, key)
	})
	for _, name := range []string{"labels", "annotations"} {
		// The accessors would silently drop the whole map.
		if _, _, err := unstructured.NestedStringMap(metadata, name); err != nil {
			return nil, fmt.Errorf("the %s of %q must be strings", name, obj.GetName())
		}
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(kind)
	// A manifest copied from a live object carries these, the first with a payload.
	unstructured.RemoveNestedField(metadata, "annotations", corev1.LastAppliedConfigAnnotation)
	marks.Marks{}.Write(u)
	switch kind.GroupKind() {
	case object.Secret:
		object.FoldStringData(content)
	case serviceKind:
		dropUnsetTargetPorts(content)
	}
	return u, nil
}

// dropUnsetTargetPorts removes the 0 that a typed Service cannot omit. The
// server replaces it with the port, which would look like drift for ever.
func dropUnsetTargetPorts(service map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(service, "spec", "ports")
	ports, _ := value.([]any)
	for _, port := range ports {
		if port, ok := port.(map[string]any); ok && port["targetPort"] == int64(0) {
			delete(port, "targetPort")
		}
	}
}

func nested(u *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(u.Object, path...)
	return text
}

func (c Component) clone() Component {
	c.DependsOn, c.Inputs, c.Outputs = cloneList(c.DependsOn), cloneList(c.Inputs), cloneList(c.Outputs)
	return c
}

// cloneList also makes an empty list nil, as it is when read from a record.
func cloneList(list []string) []string { return append([]string(nil), list...) }
