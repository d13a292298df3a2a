package crossplane

import (
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var databaseKind = schema.GroupVersionKind{Group: "cloud.example.com", Version: "v1", Kind: "Database"}

// A Database is a managed resource. Its methods are those that a provider generates.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              DatabaseSpec               `json:"spec"`
	Status            xpv2.ManagedResourceStatus `json:"status,omitzero"`
}

type DatabaseSpec struct {
	xpv2.ManagedResourceSpec `json:",inline"`
	ForProvider              DatabaseParameters `json:"forProvider"`
}

type DatabaseParameters struct {
	Size string `json:"size"`
}

type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Database `json:"items"`
}

func (d *Database) GetCondition(t xpv2.ConditionType) xpv2.Condition { return d.Status.GetCondition(t) }
func (d *Database) SetConditions(c ...xpv2.Condition)                { d.Status.SetConditions(c...) }
func (d *Database) GetManagementPolicies() xpv2.ManagementPolicies   { return d.Spec.ManagementPolicies }
func (d *Database) SetManagementPolicies(p xpv2.ManagementPolicies)  { d.Spec.ManagementPolicies = p }

func (d *Database) GetWriteConnectionSecretToReference() *xpv2.LocalSecretReference {
	return d.Spec.WriteConnectionSecretToReference
}

func (d *Database) SetWriteConnectionSecretToReference(r *xpv2.LocalSecretReference) {
	d.Spec.WriteConnectionSecretToReference = r
}

func (d *Database) DeepCopyObject() runtime.Object {
	out := *d
	d.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	d.Spec.ManagedResourceSpec.DeepCopyInto(&out.Spec.ManagedResourceSpec)
	d.Status.DeepCopyInto(&out.Status)
	return &out
}

func (l *DatabaseList) DeepCopyObject() runtime.Object {
	out := &DatabaseList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Database))
	}
	return out
}

func addDatabase(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(databaseKind.GroupVersion(), &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, databaseKind.GroupVersion())
}
