package faults_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	clientsetfake "k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
)

// quota is the suite's object: it has a status, and is valid when empty.
type quota = corev1.ResourceQuota

const namespace = "default"

func newQuota(name string, labelPairs ...string) *quota {
	q := &quota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{}}}
	for i := 0; i < len(labelPairs); i += 2 {
		q.Labels[labelPairs[i]] = labelPairs[i+1]
	}
	return q
}

// door is one adapter, in the shape of a generated client.
type door = corev1client.ResourceQuotaInterface

// adapters each give a door through the injector.
var adapters = map[string]func(*testing.T, *faults.Injector) door{
	"client on the fake": func(_ *testing.T, in *faults.Injector) door {
		return clientDoor{c: in.Client(fake.NewClientBuilder().WithStatusSubresource(&quota{}).Build())}
	},
	"client": func(t *testing.T, in *faults.Injector) door {
		return clientDoor{c: in.Client(fixtures.New(t, fixtures.Options{}).Client())}
	},
	"clientset": func(_ *testing.T, in *faults.Injector) door {
		clientset := clientsetfake.NewClientset()
		in.Clientset(&clientset.Fake)
		return clientset.CoreV1().ResourceQuotas(namespace)
	},
	"transport": func(t *testing.T, in *faults.Injector) door {
		return configDoor(in.Config(fixtures.New(t, fixtures.Options{}).Config()))
	},
	"proxy": func(t *testing.T, in *faults.Injector) door {
		proxy := in.Proxy(fixtures.New(t, fixtures.Options{}).Config())
		config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		config.QPS = -1
		return configDoor(config)
	},
}

func configDoor(config *rest.Config) door {
	return corev1client.NewForConfigOrDie(config).ResourceQuotas(namespace)
}

// trial is what a test of the shared suite works with.
type trial struct {
	*WithT
	door
	ctx context.Context
	in  *faults.Injector
}

// onEveryAdapter runs a test of the shared suite.
func onEveryAdapter(t *testing.T, test func(trial)) {
	t.Parallel()
	for name, open := range adapters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := faults.New(t)
			test(trial{NewWithT(t), open(t, in), t.Context(), in})
		})
	}
}

func (x trial) create(q *quota) (*quota, error) { return x.Create(x.ctx, q, metav1.CreateOptions{}) }
func (x trial) update(q *quota) (*quota, error) { return x.Update(x.ctx, q, metav1.UpdateOptions{}) }
func (x trial) get(name string) (*quota, error) { return x.Get(x.ctx, name, metav1.GetOptions{}) }
func (x trial) delete(name string) error        { return x.Delete(x.ctx, name, metav1.DeleteOptions{}) }

func (x trial) label(name, key, value string) (*quota, error) {
	return x.Patch(x.ctx, name, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, value), metav1.PatchOptions{})
}

func (x trial) apply(name, key, value string) (*quota, error) {
	config := corev1ac.ResourceQuota(name, namespace).WithLabels(map[string]string{key: value})
	return x.Apply(x.ctx, config, metav1.ApplyOptions{FieldManager: "test"})
}

func (x trial) list(selector string) ([]quota, error) {
	list, err := x.List(x.ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (x trial) must(q *quota, err error) *quota {
	x.ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return q
}

func errorOf[T any](_ T, err error) error { return err }

// clientDoor is the part of door that the suite uses, on a controller-runtime client.
type clientDoor struct {
	door
	c client.WithWatch
}

func (d clientDoor) Create(ctx context.Context, q *quota, o metav1.CreateOptions) (*quota, error) {
	q = q.DeepCopy()
	return q, d.c.Create(ctx, q, &client.CreateOptions{DryRun: o.DryRun})
}

func (d clientDoor) Update(ctx context.Context, q *quota, _ metav1.UpdateOptions) (*quota, error) {
	q = q.DeepCopy()
	return q, d.c.Update(ctx, q)
}

func (d clientDoor) UpdateStatus(ctx context.Context, q *quota, _ metav1.UpdateOptions) (*quota, error) {
	q = q.DeepCopy()
	return q, d.c.Status().Update(ctx, q)
}

func (d clientDoor) Get(ctx context.Context, name string, _ metav1.GetOptions) (*quota, error) {
	q := new(quota)
	return q, d.c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, q)
}

func (d clientDoor) Delete(ctx context.Context, name string, o metav1.DeleteOptions) error {
	return d.c.Delete(ctx, newQuota(name), &client.DeleteOptions{DryRun: o.DryRun})
}

func (d clientDoor) DeleteCollection(ctx context.Context, _ metav1.DeleteOptions, _ metav1.ListOptions) error {
	return d.c.DeleteAllOf(ctx, &quota{}, client.InNamespace(namespace))
}

func (d clientDoor) Patch(
	ctx context.Context, name string, t types.PatchType, data []byte, _ metav1.PatchOptions, _ ...string,
) (*quota, error) {
	q := newQuota(name)
	return q, d.c.Patch(ctx, q, client.RawPatch(t, data))
}

func (d clientDoor) Apply(
	ctx context.Context, config *corev1ac.ResourceQuotaApplyConfiguration, o metav1.ApplyOptions,
) (*quota, error) {
	return nil, d.c.Apply(ctx, config, client.FieldOwner(o.FieldManager))
}

func (d clientDoor) List(ctx context.Context, o metav1.ListOptions) (*corev1.ResourceQuotaList, error) {
	set, err := labels.ConvertSelectorToLabelsMap(o.LabelSelector)
	if err != nil {
		return nil, err
	}
	list := new(corev1.ResourceQuotaList)
	return list, d.c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels(set))
}

func (d clientDoor) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	return d.c.Watch(ctx, &corev1.ResourceQuotaList{}, client.InNamespace(namespace))
}
