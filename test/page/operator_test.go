//go:build browser

package page_test

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// markup is text of the user's that must stay text.
const markup = `<img id="planted" src="x">`

// largeOperator has that many controllers with long names. Each leaks an object of a kind of its own.
func largeOperator(controllers int) scenarios.Scenario {
	widget := sample.NewWidget("default", "demo")
	widget.Spec.Data = map[string]string{"markup": markup, "long": strings.Repeat("x", 500)}
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Steps: []scenarios.Step{
			scenarios.Inject(faults.On(faults.Create, nil).Times(1).ServerError()),
			scenarios.Create(widget),
			scenarios.Delete(widget),
		},
	}
	var kinds []string
	for i := range controllers {
		kind, crd := fmt.Sprint("GenericInfrastructureMachineTemplate", i), sample.CRD()
		crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: strings.ToLower(kind) + "s"}
		crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
		kinds, s.Cluster.Objects = append(kinds, kind), append(s.Cluster.Objects, crd)
	}
	s.Setup = func(mgr ctrl.Manager) error {
		for _, kind := range kinds {
			named := ctrl.NewControllerManagedBy(mgr).Named(strings.ToLower(kind) + "_controller")
			r := reconcile.AsReconciler(mgr.GetClient(), leaker{mgr.GetClient(), kind})
			if err := named.For(&sample.Widget{}).Complete(r); err != nil {
				return err
			}
		}
		return nil
	}
	return s
}

// A leaker gives each Widget an object that has no owner.
type leaker struct {
	client.Client
	kind string
}

func (l leaker) Reconcile(ctx context.Context, w *sample.Widget) (ctrl.Result, error) {
	ctrl.LoggerFrom(ctx).Info(markup)
	child := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"size": int64(1)}}}
	child.SetGroupVersionKind(sample.GroupVersion.WithKind(l.kind))
	child.SetNamespace(w.Namespace)
	child.SetName(w.Name)
	child.SetAnnotations(w.Spec.Data)
	return ctrl.Result{}, client.IgnoreAlreadyExists(l.Create(ctx, child))
}
