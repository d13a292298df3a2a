package memory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// parsedGroups holds what parseGroup has returned, by a groupSource. Each run of a search loads the same files.
var parsedGroups sync.Map

type groupSource struct {
	group  string
	digest [sha256.Size]byte
}

// readGroup returns, typed, the objects of one API group in some files and folders.
func readGroup(group, what string, paths []string) ([]client.Object, error) {
	digest, err := manifest.Digest(paths...)
	if err != nil {
		return nil, err
	}
	parsed, known := parsedGroups.Load(groupSource{group, digest})
	if !known {
		if parsed, err = parseGroup(group, what, paths); err != nil {
			return nil, err
		}
		parsedGroups.Store(groupSource{group, digest}, parsed)
	}
	var objects []client.Object
	for _, obj := range parsed.([]client.Object) {
		objects = append(objects, obj.DeepCopyObject().(client.Object))
	}
	return objects, nil
}

func parseGroup(group, what string, paths []string) ([]client.Object, error) {
	all, err := manifest.Read(nil, paths...)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, u := range all {
		kind := u.GroupVersionKind()
		if kind.Group != group {
			continue
		}
		obj, err := catalog.Scheme().New(kind)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %s is not served", kind.Kind, u.GetName(), kind.GroupVersion())
		}
		if err := manifest.Into(u, obj); err != nil {
			return nil, err
		}
		objects = append(objects, obj.(client.Object))
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("no %s in %s", what, strings.Join(paths, ", "))
	}
	return objects, nil
}

// WebhookObjects returns the webhook configurations and admission policies in some files and folders.
func WebhookObjects(paths ...string) ([]client.Object, error) {
	return readGroup(admissionregistrationv1.GroupName, "webhook configuration", paths)
}

// RoleObjects returns the roles and bindings in some files and folders, and the
// operator that they are for: the service account that most bindings name.
// Roles and bindings without a namespace go into that account's. If the files
// hold no binding, every role is bound to the account default/operator.
func RoleObjects(paths ...string) ([]client.Object, rest.ImpersonationConfig, error) {
	objects, err := readGroup(rbacv1.GroupName, "Role or ClusterRole", paths)
	if err != nil {
		return nil, rest.ImpersonationConfig{}, err
	}
	mentions, bound := map[client.ObjectKey]int{}, false
	for _, obj := range objects {
		subjects, isBinding := subjectsOf(obj)
		bound = bound || isBinding
		for i := range subjects {
			if s := &subjects[i]; s.Kind == rbacv1.ServiceAccountKind {
				s.Namespace = cmp.Or(s.Namespace, obj.GetNamespace(), metav1.NamespaceDefault)
				mentions[client.ObjectKey{Namespace: s.Namespace, Name: s.Name}]++
			}
		}
	}
	accounts := slices.SortedFunc(maps.Keys(mentions), func(a, b client.ObjectKey) int {
		return cmp.Or(mentions[b]-mentions[a], cmp.Compare(a.String(), b.String()))
	})
	operator := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "operator"}
	switch {
	case !bound:
	case len(accounts) == 0:
		return nil, rest.ImpersonationConfig{}, fmt.Errorf("no binding in %s names a service account",
			strings.Join(paths, ", "))
	case len(accounts) > 1 && mentions[accounts[0]] == mentions[accounts[1]]:
		return nil, rest.ImpersonationConfig{},
			fmt.Errorf("%s binds both %s and %s: name only the files of one operator",
				strings.Join(paths, ", "), accounts[0], accounts[1])
	default:
		operator = accounts[0]
	}
	for _, obj := range objects {
		switch obj.(type) {
		case *rbacv1.Role, *rbacv1.RoleBinding:
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), operator.Namespace))
		}
		if !bound {
			objects = append(objects, bind(obj, operator))
		}
	}
	return objects, rest.ImpersonationConfig{
		UserName: serviceaccount.MakeUsername(operator.Namespace, operator.Name),
	}, nil
}

func subjectsOf(obj client.Object) (subjects []rbacv1.Subject, isBinding bool) {
	switch binding := obj.(type) {
	case *rbacv1.RoleBinding:
		return binding.Subjects, true
	case *rbacv1.ClusterRoleBinding:
		return binding.Subjects, true
	}
	return nil, false
}

func bind(role client.Object, account client.ObjectKey) client.Object {
	name := metav1.ObjectMeta{Namespace: role.GetNamespace(), Name: role.GetName()}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	if _, namespaced := role.(*rbacv1.Role); namespaced {
		return &rbacv1.RoleBinding{
			ObjectMeta: name, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name.Name},
		}
	}
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, Subjects: subjects,
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name.Name},
	}
}
