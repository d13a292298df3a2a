package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Ref identifies an object whatever its API version. Cluster is empty for the
// owner's.
type Ref struct {
	Cluster   string `json:"cluster,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns a form such as "Deployment.apps default/web in cluster edge".
func (r Ref) String() string {
	text := object.Describe(r.groupKind().String(), r.Namespace, r.Name)
	if r.Cluster != "" {
		text += " in cluster " + r.Cluster
	}
	return text
}

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r Ref) key() client.ObjectKey { return client.ObjectKey{Namespace: r.Namespace, Name: r.Name} }

func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Component is a group of objects that policies can select and that is
// collected in order.
type Component struct {
	Name string `json:"name,omitempty"`
	Type string `json:"type,omitempty"`
	// DependsOn names other components. A component also depends on those whose
	// Outputs are among its Inputs.
	DependsOn []string `json:"dependsOn,omitempty"`
	Inputs    []string `json:"inputs,omitempty"`
	Outputs   []string `json:"outputs,omitempty"`
	// Revision names the revision in use, from [Set.Revise]. It is never pruned.
	Revision string `json:"revision,omitempty"`
}

// Entry is what a record says about one object.
type Entry struct {
	Ref
	// Version is the API version, without its group.
	Version   string           `json:"version"`
	Component Component        `json:"component,omitzero"`
	Role      string           `json:"role,omitempty"`
	Trait     string           `json:"trait,omitempty"`
	Creator   string           `json:"creator,omitempty"`
	Retention policy.Retention `json:"retention,omitempty"`
	Orphan    bool             `json:"orphan,omitempty"`
	ReadOnly  bool             `json:"readOnly,omitempty"`
	// Pending means that the object may not have been created yet.
	Pending bool `json:"pending,omitempty"`
}

func (e Entry) kind() schema.GroupVersionKind { return e.groupKind().WithVersion(e.Version) }

func (e entry) subject() policy.Subject {
	return policy.Subject{
		Component: e.Component.Name, ComponentType: e.Component.Type,
		Role: e.Role, Trait: e.Trait, Kind: e.groupKind(), Name: e.Name, Own: e.Policy,
	}
}

// entry is an Entry as stored. The manifest is kept from callers, who may log
// what they are given.
type entry struct {
	Entry
	// Stamp orders the entries of one object across an owner's records.
	Stamp int64 `json:"stamp"`
	// Since is the stamp at which the manifest last changed. For a dropped entry it
	// is the last stamp at which the object was wanted.
	Since int64 `json:"since,omitempty"`
	// UID is that of the object when it was last known to be the owner's.
	UID types.UID `json:"uid,omitempty"`
	// Referenced means that the object was given an owner reference.
	Referenced bool `json:"referenced,omitempty"`
	// Edited means that the object is written through Manifest.Edit.
	Edited bool `json:"edited,omitempty"`
	// Gone means that someone has deleted the object, and a policy leaves it so.
	Gone bool `json:"gone,omitempty"`
	// Spared means that the object is no longer declared, and stays for its data.
	Spared bool `json:"spared,omitempty"`
	// Release lets go of the object where it would be deleted.
	Release bool          `json:"release,omitempty"`
	Policy  policy.Object `json:"policy,omitzero"`
	// Applied is the hash of the manifest that the object is known to have been
	// given. It is empty while a write is in doubt, and for a mere sharer.
	Applied string `json:"applied,omitempty"`
	// Echo is a hash of what the server last made of the manifest, where it did not
	// store that as given. An object that still has it has not drifted.
	Echo string `json:"echo,omitempty"`
	// Doubt is when a create was last sent whose outcome is not known, in Unix
	// seconds. The server may store such a request after answering it.
	Doubt int64 `json:"doubt,omitempty"`
	// Deleted makes the entry a tombstone.
	Deleted bool `json:"deleted,omitempty"`
	// Dropped means that a complete dispatch of the same version left it out.
	Dropped bool `json:"dropped,omitempty"`
	// Number is the revision number, in the record of revisions.
	Number   int64           `json:"number,omitempty"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
	// Before is the manifest that an object with RecreateOn paths had, until the
	// next one is known to have been written.
	Before json.RawMessage `json:"before,omitempty"`
	// Carried are the values, by path, that an object being recreated is to keep.
	Carried map[string]any `json:"carried,omitempty"`
}

// stays reports whether the object outlives its owner.
func (e entry) stays() bool { return e.Release || e.Retention == policy.Forever }

func (e entry) wanted() bool { return !e.Deleted && !e.Dropped }

// Entries returns the objects of the present version and the lifelong ones,
// sorted by Ref.
func (s *Set) Entries(ctx context.Context) ([]Entry, error) {
	c := cmp.Or(s.batch, &call{Set: s})
	if err := c.recall(ctx); err != nil {
		return nil, fmt.Errorf("list entries: %w", err)
	}
	var entries []Entry
	for _, e := range c.living() {
		if forgotten := e.Gone && s.scope.Policies.For(e.subject()).ForgetDeleted; e.wanted() && !forgotten {
			entries = append(entries, e.Entry)
		}
	}
	return entries, nil
}

// Contains reports whether an object is among the Entries.
func (s *Set) Contains(ctx context.Context, ref Ref) (bool, error) {
	entries, err := s.Entries(ctx)
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Ref == ref }), err
}
