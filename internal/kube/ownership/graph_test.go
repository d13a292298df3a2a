package ownership_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

var thing = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Thing"}

func ref(name string) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "example.com/v1", Kind: "Thing", Name: name, UID: types.UID(name), BlockOwnerDeletion: new(true),
	}
}

// object returns a Thing whose UID is its name.
func object(name string, owners ...string) ownership.Object {
	o := &metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}
	for _, owner := range owners {
		o.OwnerReferences = append(o.OwnerReferences, ref(owner))
	}
	return ownership.Object{Kind: thing, Object: o}
}

func ExampleGraph_Cascade() {
	guarded := object("guarded", "app")
	guarded.SetFinalizers([]string{"example.com/backup"})
	g := ownership.New(object("app"), object("other"), object("config", "app"),
		object("shared", "app", "other"), guarded, object("data", "guarded"))

	for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
		outcome := g.Cascade("app", policy, nil)
		fmt.Println(policy, "removes", outcome.Removed, "and holds", outcome.Held)
	}
	// Output:
	// Background removes [Thing default/app Thing default/config] and holds [Thing default/guarded]
	// Foreground removes [Thing default/config Thing default/data] and holds [Thing default/app Thing default/guarded]
	// Orphan removes [Thing default/app] and holds []
}

func ExampleGraph_Tree() {
	root := object("a", "c")
	fmt.Print(ownership.New(root, object("b", "a"), object("c", "b"), object("d", "a")).Tree(root, nil))
	// Output:
	// Thing default/a
	// ├─ Thing default/b
	// │  └─ Thing default/c
	// │     └─ Thing default/a (see above)
	// └─ Thing default/d
}

func TestAHugeTreeIsCut(t *testing.T) {
	g := ownership.New(object("0"))
	for i := 1; i < 1000; i++ {
		g.Put(object(strconv.Itoa(i), strconv.Itoa(i-1)))
	}
	if tree := g.Tree(object("0"), nil); !strings.HasSuffix(tree, "… and 800 more objects\n") {
		t.Errorf("the tree ends in %q", tree[len(tree)-80:])
	}
}

func TestJudge(t *testing.T) {
	v2 := schema.GroupVersionKind{Group: thing.Group, Version: "v2", Kind: thing.Kind}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(thing, meta.RESTScopeNamespace)
	mapper.Add(v2, meta.RESTScopeNamespace)
	g := ownership.New(object("owner"))
	for _, c := range []struct {
		namespace string
		edit      func(*metav1.OwnerReference)
		want      ownership.Validity
	}{
		{"default", func(*metav1.OwnerReference) {}, ownership.Valid},
		{"default", func(r *metav1.OwnerReference) { r.APIVersion = "example.com/v2" }, ownership.Valid},
		{"default", func(r *metav1.OwnerReference) { r.APIVersion = "example.com/v3" }, ownership.UnknownKind},
		{"default", func(r *metav1.OwnerReference) { r.UID = "earlier" }, ownership.Dangling},
		{"default", func(r *metav1.OwnerReference) { r.Name = "other" }, ownership.Misnamed},
		{"other", func(*metav1.OwnerReference) {}, ownership.CrossNamespace},
		{"", func(*metav1.OwnerReference) {}, ownership.NamespacedOwner},
		{"", func(r *metav1.OwnerReference) { r.UID = "earlier" }, ownership.NamespacedOwner},
	} {
		r := ref("owner")
		c.edit(&r)
		if got := g.Judge(&metav1.ObjectMeta{Namespace: c.namespace}, r, mapper); got != c.want {
			t.Errorf("from namespace %q, %+v %s; want that it %s", c.namespace, r, got, c.want)
		}
	}
}
