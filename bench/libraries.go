package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/matchers"
)

// A libraryRow times something that runs on top of a cluster, beside a peer if it has one.
type libraryRow struct {
	name       string
	ours, peer workload
	peerName   string
}

func libraryRows() (rows []libraryRow) {
	for _, n := range []int{10, 10_000} {
		rows = append(rows,
			libraryRow{
				name: fmt.Sprint("match BeDescendantOf among ", n),
				ours: matching(n, func(c client.Client, owner, child client.Object) (any, types.GomegaMatcher) {
					return child, matchers.BeDescendantOf(owner).In(c)
				}),
			},
			libraryRow{
				name: fmt.Sprint("match BeCollectedWith among ", n),
				ours: matching(n, func(c client.Client, owner, child client.Object) (any, types.GomegaMatcher) {
					return child, matchers.BeCollectedWith(owner).In(c)
				}),
			},
			libraryRow{
				name: fmt.Sprint("match OwnTree of ", n),
				ours: matching(n, func(c client.Client, owner, _ client.Object) (any, types.GomegaMatcher) {
					return owner, matchers.OwnTree(matchers.Child(&corev1.ConfigMap{}).Times(n)).In(c)
				}),
			},
			libraryRow{
				name: fmt.Sprint("match LeaveNothingBehind among ", n),
				ours: matching(n, func(c client.Client, owner, _ client.Object) (any, types.GomegaMatcher) {
					return sample.NewWidget(owner.GetNamespace(), "gone"), matchers.LeaveNothingBehind().In(c)
				}),
			},
		)
	}
	rows = append(rows,
		libraryRow{
			name: "match ContainYAML, small",
			ours: containing(deployment("default", 0), "spec: {template: {spec: {containers: [{name: web}]}}}"),
		},
		libraryRow{name: "match ContainYAML, 500 KB", ours: containing(large("default", 0), "metadata: {name: large-0}")},
		libraryRow{
			name: "match ContainYAML, all of 500 KB", ours: containing(large("default", 0), toYAML(large("default", 0))),
		},
		libraryRow{
			"get under three idle fault rules", faulty(among(10, deployment, get)),
			among(10, deployment, get), "no adapter",
		},
		libraryRow{"load a CRD of 1 MB", loading(parseCRD), loading(unmarshalCRD), "sigs.k8s.io/yaml"},
	)
	return append(rows, keeperRows()...)
}

func (l *lab) libraries(ctx context.Context) error {
	table := newTable("matchers, faults, files and the keeper\tµs\tpeer\t")
	for _, row := range libraryRows() {
		if !l.wanted.MatchString(row.name) {
			continue
		}
		times, err := row.time(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			row.name, micros(times[0]), micros(times[1]), ratio(times[0], times[1], row.peerName))
	}
	return table.Flush()
}

func (row libraryRow) time(ctx context.Context) ([]time.Duration, error) {
	var operations [2]operation
	for i, work := range []workload{row.ours, row.peer} {
		if work == nil {
			continue
		}
		cluster, stop, err := start()
		if err != nil {
			return nil, err
		}
		defer stop()
		if operations[i], err = work(ctx, cluster.Client(), "default"); err != nil {
			return nil, err
		}
	}
	return measure(operations[:]...)
}

// family creates a Widget and n ConfigMaps that it controls.
func family(ctx context.Context, c client.Client, namespace string, n int) (*sample.Widget, []*corev1.ConfigMap, error) {
	owner, children := widget(namespace, 0), make([]*corev1.ConfigMap, n)
	err := c.Create(ctx, owner)
	owner.SetGroupVersionKind(sample.GroupVersion.WithKind("Widget"))
	for i := 0; i < n && err == nil; i++ {
		children[i] = fixtures.With(small(namespace, i), fixtures.ControlledBy(owner))
		err = c.Create(ctx, children[i])
	}
	return owner, children, err
}

func small(namespace string, i int) *corev1.ConfigMap {
	return fixtures.ConfigMap(namespace, "small-"+strconv.Itoa(i),
		map[string]string{"round": "none"}, fixtures.Label("app", "web"))
}

func matching(n int, build func(c client.Client, owner, child client.Object) (any, types.GomegaMatcher)) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		owner, children, err := family(ctx, c, namespace, n)
		return func(int) error { return match(build(c, owner, children[0])) }, err
	}
}

func containing(obj client.Object, text string) workload {
	return func(context.Context, client.Client, string) (operation, error) {
		return func(int) error { return match(obj, matchers.ContainYAML(text)) }, nil
	}
}

func match(actual any, m types.GomegaMatcher) error {
	ok, err := m.Match(actual)
	if err == nil && !ok {
		err = fmt.Errorf("no match: %s", m.FailureMessage(actual))
	}
	return err
}

func faulty(work workload) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		t, _ := spy.Example() // which has nothing to clean up
		in := faults.New(t, faults.On(faults.Any, &corev1.Pod{}).Timeout(), faults.On(faults.Patch, nil).Conflict(),
			faults.On(faults.Get, deployment(namespace, -1)).Timeout())
		op, err := work(ctx, in.Client(c), namespace)
		return func(i int) error {
			if i%10_000 == 0 {
				in.ClearCalls()
			}
			return op(i)
		}, err
	}
}

func toYAML(value any) string {
	text, _ := yaml.Marshal(value) // API objects always marshal
	return string(text)
}

// loading times the reading of a CRD that is as large and as deep as one that embeds Pod templates.
func loading(read func([]byte) error) workload {
	return func(context.Context, client.Client, string) (operation, error) {
		schema := apiextensionsv1.JSONSchemaProps{
			Type: "string", Description: "A leaf, with some words about what it is for, and what it defaults to.",
		}
		for range 6 {
			child := schema
			schema = apiextensionsv1.JSONSchemaProps{
				Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{},
			}
			for _, name := range []string{"alpha", "beta", "gamma", "delta"} {
				schema.Properties[name] = child
			}
		}
		crd := sample.CRD().DeepCopy()
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["template"] = schema
		text := []byte(toYAML(crd))
		return func(int) error { return read(text) }, nil
	}
}

func parseCRD(text []byte) error {
	_, err := manifest.ParseCRDs("crd.yaml", text)
	return err
}

func unmarshalCRD(text []byte) error {
	return yaml.Unmarshal(text, &apiextensionsv1.CustomResourceDefinition{})
}
