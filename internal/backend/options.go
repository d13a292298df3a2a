package backend

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// Options has the fields of fixtures.Options, which converts to it.
type Options struct {
	Backend                      string
	Scheme                       *runtime.Scheme
	CRDs                         []string
	Objects                      []client.Object
	Workloads, JobsSucceed, Bare bool
	RBAC, Webhooks               []string
}

// Resolve gives the options as drivers and the scheduler take them.
func (o Options) Resolve() (memory.Options, error) {
	o.Scheme, o.Objects = cmp.Or(o.Scheme, clientgoscheme.Scheme), slices.Clone(o.Objects)
	for i, obj := range o.Objects {
		if value := reflect.ValueOf(obj); !value.IsValid() || value.IsNil() {
			return memory.Options{}, fmt.Errorf("the option Objects[%d] is nil", i)
		}
		if slices.ContainsFunc(obj.GetOwnerReferences(), lacksVersion) {
			o.Objects[i] = obj.DeepCopyObject().(client.Object)
			if err := CompleteOwners(o.Objects[i], o.Scheme); err != nil {
				return memory.Options{}, err
			}
		}
	}
	return memory.Options{
		Scheme: o.Scheme, CRDs: o.CRDs, Objects: o.Objects, RBAC: o.RBAC, Webhooks: o.Webhooks,
		Workloads: o.Workloads || o.JobsSucceed, JobsSucceed: o.JobsSucceed, Bare: o.Bare,
	}, nil
}

func lacksVersion(ref metav1.OwnerReference) bool { return ref.APIVersion == "" }

// UnresolvedKind is the kind, in an owner reference, of a custom Go type whose
// API a builder cannot know. [CompleteOwners] resolves it.
func UnresolvedKind(goType reflect.Type) string { return goType.PkgPath() + "." + goType.Name() }

// CompleteOwners fills in the kind and API of each reference that has an [UnresolvedKind].
func CompleteOwners(obj client.Object, scheme *runtime.Scheme) error {
	refs := obj.GetOwnerReferences()
	for i, ref := range refs {
		if !lacksVersion(ref) {
			continue
		}
		for kind, goType := range scheme.AllKnownTypes() {
			if UnresolvedKind(goType) == ref.Kind {
				refs[i].APIVersion, refs[i].Kind = kind.ToAPIVersionAndKind()
			}
		}
		if lacksVersion(refs[i]) {
			return fmt.Errorf("%s: its owner %s has no apiVersion, and the scheme has no Go type %s",
				obj.GetName(), ref.Name, ref.Kind)
		}
	}
	obj.SetOwnerReferences(refs)
	return nil
}
