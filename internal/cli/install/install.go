// Package install reads what an operator ships, and sorts it into what a test cluster
// needs and what the operator's own process would be given.
package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// Options say what to read.
type Options struct {
	// Paths are files, folders, kustomizations, Helm charts, pipes, or [StandardInput].
	Paths []string
	// Values are files of values for the charts.
	Values []string
	// Deployment is the name of the operator's own. It is needed only if several could be.
	Deployment string
	// Namespace is for what names none, "default" by default.
	Namespace string
	// CRDs are files and folders of further definitions that the cluster will have.
	CRDs  []string
	Stdin io.Reader
}

func (o Options) namespace() string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }

// An Installation is what an operator ships.
type Installation struct {
	// CRDs, RBAC, Webhooks and Objects each name one file, or none if there is nothing of the sort.
	CRDs, RBAC, Webhooks, Objects []string
	// Container is the zero value if no Deployment is the operator's.
	Container Container
	// Watched is a namespace that the operator seems to be confined to, or "".
	Watched string
	// Remarks say, in sentences, what was found and what was passed over.
	Remarks []string
}

type object = *unstructured.Unstructured

// A shipment is the objects that are being sorted.
type shipment struct {
	Options
	objects []object
	dir     string
	remarks []string
	// passedOver holds the names of kinds or objects, by the reason.
	passedOver map[string][]string
}

// Read reads the paths, and writes the files of the result into dir.
func Read(ctx context.Context, o Options, dir string) (Installation, error) {
	s := &shipment{Options: o, dir: dir, passedOver: map[string][]string{}}
	for _, path := range o.Paths {
		objects, err := o.read(ctx, path)
		if err != nil {
			return Installation{}, err
		}
		s.objects = append(s.objects, objects...)
	}
	in, err := s.sort()
	if err != nil {
		return in, fmt.Errorf("%s: %w", strings.Join(o.Paths, ", "), err)
	}
	for _, reason := range slices.Sorted(maps.Keys(s.passedOver)) {
		s.remark("Passed over %s: %s.",
			reason, strings.Join(slices.Compact(slices.Sorted(slices.Values(s.passedOver[reason]))), ", "))
	}
	in.Remarks = s.remarks
	return in, nil
}

func (s *shipment) remark(format string, args ...any) {
	s.remarks = append(s.remarks, fmt.Sprintf(format, args...))
}

func (s *shipment) passOver(reason, what string) {
	s.passedOver[reason] = append(s.passedOver[reason], what)
}

// take removes from the shipment the objects that fit, and returns them.
func (s *shipment) take(fits func(object) bool) (taken []object) {
	s.objects = slices.DeleteFunc(s.objects, func(obj object) bool {
		if fits(obj) {
			taken = append(taken, obj)
			return true
		}
		return false
	})
	return taken
}

func inGroup(groups ...string) func(object) bool {
	return func(obj object) bool { return slices.Contains(groups, obj.GroupVersionKind().Group) }
}

func (s *shipment) sort() (in Installation, err error) {
	crds := s.take(inGroup("apiextensions.k8s.io"))
	if i := slices.IndexFunc(crds, func(obj object) bool { return !memory.IsDefinition(obj) }); i >= 0 {
		return in, fmt.Errorf("%s has the kind %q, where CustomResourceDefinition must be meant",
			crds[i].GetName(), crds[i].GetKind())
	}
	if in.CRDs, err = s.write("crds", crds); err != nil {
		return in, err
	}
	if err := s.place(slices.Concat(in.CRDs, s.CRDs)); err != nil {
		return in, err
	}
	own, err := s.ownWorkload(s.take(func(obj object) bool {
		return inGroup("apps", "batch")(obj) || obj.GetKind() == "Pod"
	}))
	if err != nil {
		return in, err
	}
	roles, err := s.roles(own)
	if err != nil {
		return in, err
	}
	webhooks := s.webhooks(own)
	s.remark("Installed: %s, %s and %s.", plural.Count(len(crds), "CRD"),
		plural.Count(len(webhooks), "admission configuration"), plural.Count(len(s.objects), "other object"))
	if own != nil {
		if in.Container, err = s.container(own); err != nil {
			return in, err
		}
		in.Watched = watched(in.Container, roles)
	}
	if in.RBAC, err = s.write("rbac", roles); err != nil {
		return in, err
	}
	if in.Webhooks, err = s.write("webhooks", webhooks); err != nil {
		return in, err
	}
	in.Objects, err = s.write("objects", s.objects)
	return in, err
}

// place puts each object in a namespace if its kind has them, and drops repeats and those of kinds that are not served.
func (s *shipment) place(crds []string) error {
	cluster, err := memory.New(memory.Options{CRDs: crds, Bare: true})
	if err != nil {
		return err
	}
	defer cluster.Close()
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	var placed []object
	places := map[identity]int{}
	for _, obj := range s.objects {
		kind := obj.GroupVersionKind()
		namespaced, err := cluster.Client().IsObjectNamespaced(obj)
		switch {
		case err != nil && isMisspelt(kind):
			return fmt.Errorf("%s has the kind %q, which %s does not have", obj.GetName(), kind.Kind, kind.GroupVersion())
		case err != nil || kind.Group == "apiregistration.k8s.io":
			s.passOver("kinds that are not installed", kind.GroupKind().String())
			continue
		case namespaced:
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), s.namespace()))
		default:
			obj.SetNamespace("")
		}
		id := identity{kind.GroupKind(), obj.GetNamespace(), obj.GetName()}
		if i, repeated := places[id]; repeated { // as with kubectl apply, the later one counts
			placed[i] = obj
		} else {
			places[id], placed = len(placed), append(placed, obj)
		}
	}
	s.objects = placed
	return nil
}

// isMisspelt reports whether a kind claims a stable built-in API version that does not have it.
func isMisspelt(kind schema.GroupVersionKind) bool {
	stable := kind.Version == "v1" && slices.Contains([]string{"", "apps", rbacv1.GroupName}, kind.Group)
	return stable && !scheme.Scheme.Recognizes(kind)
}

// write saves objects under a name, and returns the file, or none if there is no object.
func (s *shipment) write(name string, objects []object) ([]string, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	var text []byte
	for _, obj := range objects {
		data, err := json.Marshal(obj)
		if err != nil {
			return nil, err
		}
		text = append(append(text, data...), "\n---\n"...)
	}
	file := filepath.Join(s.dir, name+".yaml")
	return []string{file}, os.WriteFile(file, text, 0o600)
}

// named returns the object of that kind, namespace and name, or nil.
func (s *shipment) named(kind, namespace, name string) object {
	for _, obj := range s.objects {
		if obj.GetKind() == kind && obj.GetNamespace() == namespace && obj.GetName() == name {
			return obj
		}
	}
	return nil
}
