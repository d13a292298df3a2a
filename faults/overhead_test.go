package faults_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/faults"
)

// idleClient and idleTransport do nothing, so that all the time measured is the wrapper's.
type idleClient struct{ client.Client }

func (idleClient) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}
func (idleClient) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }
func (idleClient) Update(context.Context, client.Object, ...client.UpdateOption) error { return nil }

type idleTransport struct{ resp *http.Response }

func (t idleTransport) RoundTrip(*http.Request) (*http.Response, error) { return t.resp, nil }

// BenchmarkOverhead measures what an adapter adds to a call that none of three
// rules selects, recording included.
func BenchmarkOverhead(b *testing.B) {
	ctx, q, list := b.Context(), newQuota("a"), new(corev1.ResourceQuotaList)
	onClient := func(call func(client.Client) error) func(*faults.Injector) func() error {
		return func(in *faults.Injector) func() error {
			c := in.Client(idleClient{fake.NewClientBuilder().Build()})
			return func() error { return call(c) }
		}
	}
	onTransport := func(method, path string) func(*faults.Injector) func() error {
		return func(in *faults.Injector) func() error {
			rt := in.Transport(idleTransport{&http.Response{StatusCode: http.StatusOK}})
			req, _ := http.NewRequestWithContext(ctx, method, "https://cluster/api/v1/namespaces/default/"+path,
				strings.NewReader(`{"metadata":{"name":"a"}}`))
			return func() error { return errorOf(rt.RoundTrip(req)) }
		}
	}
	for _, c := range []struct {
		name  string
		setup func(*faults.Injector) func() error
	}{
		{"client/get", onClient(func(c client.Client) error { return c.Get(ctx, client.ObjectKeyFromObject(q), q) })},
		{
			"client/list",
			onClient(func(c client.Client) error { return c.List(ctx, list, client.InNamespace(namespace)) }),
		},
		{"client/update", onClient(func(c client.Client) error { return c.Update(ctx, q) })},
		{"transport/get", onTransport(http.MethodGet, "resourcequotas/a")},
		{"transport/create", onTransport(http.MethodPost, "resourcequotas")},
		{"transport/delete", onTransport(http.MethodDelete, "resourcequotas/a")},
		{"clientset/get", func(in *faults.Injector) func() error {
			f := new(clienttesting.Fake)
			f.AddReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, q, nil })
			in.Clientset(f)
			var action clienttesting.Action = clienttesting.NewGetAction(
				corev1.SchemeGroupVersion.WithResource("resourcequotas"), namespace, "a")
			return func() error {
				f.Lock()
				defer f.Unlock()
				_, _, err := f.ReactionChain[0].React(action)
				return err
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			in := faults.New(b,
				faults.On(faults.Any, &corev1.Pod{}).Timeout().Optional(),
				faults.On(faults.Patch, q).Conflict().Optional(),
				faults.On(faults.Get|faults.Update|faults.Delete, newQuota("b")).Timeout().Optional())
			call := c.setup(in)
			b.ReportAllocs()
			for i := 1; b.Loop(); i++ {
				if err := call(); err != nil {
					b.Fatal(err)
				}
				if i%100_000 == 0 {
					in.ClearCalls()
				}
			}
		})
	}
}
