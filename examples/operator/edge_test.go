package operator_test

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// edge is the second cluster of a scenario. It outlives the operator's crashes.
type edge struct{ cluster client.Client }

func (e *edge) reset() {
	cluster, err := memory.New(memory.Options{Bare: true})
	if err != nil {
		panic(err)
	}
	e.cluster = cluster.Client()
}

func (e *edge) connect(context.Context, string, rest.ImpersonationConfig) (client.Client, error) {
	return scheduled{e.cluster}, nil
}

// pages returns the text of each ConfigMap.
func (e *edge) pages() map[string]string {
	var list corev1.ConfigMapList
	if err := e.cluster.List(context.Background(), &list, client.InNamespace("default")); err != nil {
		panic(err)
	}
	pages := map[string]string{}
	for _, cm := range list.Items {
		pages[cm.Name] = cm.Data["text"]
	}
	return pages
}

// scheduled lets the scenario interleave, fail and lose the calls that the
// tracker makes.
type scheduled struct{ client.Client }

// point works on a copy, since a call may land after its caller has given up.
func point(ctx context.Context, verb, name string, obj client.Object, do func(context.Context, client.Object) error) error {
	sent := obj.DeepCopyObject().(client.Object)
	err := faults.Point(ctx, "edge "+verb, name, func() error { return do(context.Background(), sent) })
	if err == nil {
		obj.(*unstructured.Unstructured).Object = sent.(*unstructured.Unstructured).Object
	}
	return err
}

func (s scheduled) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return point(ctx, "get", key.Name, obj, func(ctx context.Context, obj client.Object) error { return s.Client.Get(ctx, key, obj, opts...) })
}

func (s scheduled) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return point(ctx, "create", obj.GetName(), obj, func(ctx context.Context, obj client.Object) error { return s.Client.Create(ctx, obj, opts...) })
}

func (s scheduled) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return point(ctx, "patch", obj.GetName(), obj, func(ctx context.Context, obj client.Object) error { return s.Client.Patch(ctx, obj, patch, opts...) })
}

func (s scheduled) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return point(ctx, "delete", obj.GetName(), obj, func(ctx context.Context, obj client.Object) error { return s.Client.Delete(ctx, obj, opts...) })
}
