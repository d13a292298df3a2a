//go:build real

package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/backend/controlplane"
)

// realServer is an API server that each subtest brings to fail in one way.
type realServer struct {
	*WithT
	t      *testing.T
	config *rest.Config
	admin  client.WithWatch
}

// incidental is what differs from one real failure to the next.
var incidental = regexp.MustCompile(`127\.0\.0\.1:\d+|version: \d+ \(\d+\)`)

// wire gives all that a caller can learn from an API error.
func wire(err error) string {
	var api apierrors.APIStatus
	if !errors.As(err, &api) {
		return fmt.Sprint("not an API error: ", err)
	}
	status := api.Status()
	status.TypeMeta = metav1.TypeMeta{}
	data, _ := json.Marshal(status)
	return incidental.ReplaceAllString(string(data), "X")
}

func (s realServer) client(config *rest.Config) client.WithWatch {
	c, err := client.NewWithWatch(config, client.Options{Scheme: s.admin.Scheme(), Mapper: s.admin.RESTMapper()})
	s.Expect(err).NotTo(HaveOccurred())
	return c
}

func (s realServer) as(user string) *rest.Config {
	config := rest.CopyConfig(s.config)
	config.Impersonate.UserName = user
	return config
}

// same waits for the server to fail a call as the rule does through each adapter.
func (s realServer) same(rule faults.Rule, call func(client.WithWatch) error, genuine func() error) {
	s.t.Helper()
	in := faults.New(s.t, rule)
	injected := wire(call(in.Client(s.admin)))
	s.Expect(wire(call(s.client(in.Config(s.config))))).To(Equal(injected), "%s through the transport", rule)
	s.Expect(wire(call(s.client(in.Proxy(s.config).Config)))).To(Equal(injected), "%s through the proxy", rule)
	s.Eventually(func() string { return wire(genuine()) }, patience).Should(Equal(injected), "%s", rule)
}

// silentWebhook has creates in a new namespace go to a socket that never answers.
func (s realServer) silentWebhook(name string) (socket net.Listener) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	s.Expect(err).NotTo(HaveOccurred())
	s.t.Cleanup(func() { socket.Close() })
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "down.seatrial.dev", SideEffects: new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			ClientConfig:            admissionv1.WebhookClientConfig{URL: new("https://" + socket.Addr().String() + "/")},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: name},
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule: admissionv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"},
				},
			}},
		}},
	})
	return socket
}

func (s realServer) create(objects ...client.Object) {
	for _, obj := range objects {
		s.Expect(s.admin.Create(s.t.Context(), obj)).To(Succeed())
	}
}

// post creates a ConfigMap as a dry run, with none of client-go's retries.
func (s realServer) post(ctx context.Context, config *rest.Config, namespace string) error {
	return kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().Namespace(namespace).Resource("configmaps").
		Param("dryRun", metav1.DryRunAll).MaxRetries(0).Body(fixtures.ConfigMap(namespace, "a", nil)).Do(ctx).Error()
}

func TestErrorsAreTheRealServers(t *testing.T) {
	oneSeat := map[string]string{"enable-priority-and-fairness": "false", "max-mutating-requests-inflight": "1"}
	plane, err := controlplane.StartWith(oneSeat, sample.CRD())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = plane.Stop() })
	config := plane.Config
	admin, err := client.NewWithWatch(config, client.Options{Scheme: sample.Scheme()})
	if err != nil {
		t.Fatal(err)
	}
	run := func(name string, test func(realServer)) {
		t.Run(name, func(t *testing.T) { test(realServer{NewWithT(t), t, config, admin}) })
	}
	ctx, all := t.Context(), faults.On(faults.Any, nil)
	dry := all.DryRun()
	createIn := func(namespace string) func(client.WithWatch) error {
		return func(c client.WithWatch) error {
			return c.Create(ctx, fixtures.ConfigMap(namespace, "a", nil), client.DryRunAll)
		}
	}

	run("conflicts", func(s realServer) {
		web := fixtures.Deployment(namespace, "web", 1)
		s.create(web, fixtures.ConfigMap(namespace, "a", nil))
		s.Expect(admin.Update(ctx, fixtures.With(web.DeepCopy(), fixtures.Label("a", "b")))).To(Succeed())
		update := func(c client.WithWatch) error { return c.Status().Update(ctx, web.DeepCopy()) }
		remove := func(c client.WithWatch) error { return c.Delete(ctx, fixtures.Job(namespace, "none")) }
		s.same(all.Conflict(), update, func() error { return update(admin) })
		s.same(all.NotFound(), remove, func() error { return remove(admin) })
		s.same(dry.AlreadyExists(), createIn(namespace), func() error { return createIn(namespace)(admin) })
		s.same(all.CompetingWrite(), func(c client.WithWatch) error {
			fresh := web.DeepCopy()
			s.Expect(admin.Get(ctx, client.ObjectKeyFromObject(web), fresh)).To(Succeed())
			s.Expect(fresh.Generation).To(Equal(web.Generation))
			return c.Update(ctx, fresh)
		}, func() error { return update(admin) })
	})
	run("forbidden", func(s realServer) {
		s.same(dry.Forbidden(), createIn(namespace), func() error {
			return createIn(namespace)(s.client(s.as("seatrial")))
		})
		for _, call := range []func(client.WithWatch) error{
			func(c client.WithWatch) error { return c.List(ctx, &corev1.NodeList{}) },
			func(c client.WithWatch) error {
				return errorOf(c.Watch(ctx, &corev1.PodList{}, client.InNamespace(namespace)))
			},
			func(c client.WithWatch) error {
				return c.Status().Patch(ctx, fixtures.Job(namespace, "j"), client.Merge)
			},
			func(c client.WithWatch) error {
				return c.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n"}})
			},
			func(c client.WithWatch) error {
				return c.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace))
			},
		} {
			s.same(all.Forbidden(), call, func() error { return call(s.client(s.as("seatrial"))) })
		}
	})
	run("quota", func(s realServer) {
		none := corev1.ResourceList{"count/configmaps": resource.MustParse("0")}
		q := &quota{
			ObjectMeta: metav1.ObjectMeta{Namespace: "full", Name: "seatrial"},
			Spec:       corev1.ResourceQuotaSpec{Hard: none},
		}
		s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "full"}}, q)
		q.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
		s.Expect(admin.Status().Update(ctx, q)).To(Succeed())
		s.same(dry.QuotaExceeded(), createIn("full"), func() error { return createIn("full")(admin) })
	})
	run("webhook down", func(s realServer) {
		s.silentWebhook("down").Close()
		s.same(dry.WebhookDown(), createIn("down"), func() error { return createIn("down")(admin) })
	})
	run("timeouts and throttling", func(s realServer) {
		s.silentWebhook("slow")
		s.same(dry.Timeout(), createIn("slow"), func() error {
			endless, _ := io.Pipe()
			defer endless.Close()
			return kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().Namespace("slow").
				Resource("configmaps").
				Param("timeout", "50ms").Body(endless).Do(ctx).Error()
		})

		injected, _ := errors.AsType[*url.Error](s.post(ctx,
			faults.New(s.t, dry.DeadlineExceeded()).Config(config), "slow"))
		s.Expect(injected).NotTo(BeNil())
		s.Eventually(func() *url.Error { // the server learns of the webhook a moment after it is stored
			short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			genuine, _ := errors.AsType[*url.Error](s.post(short, config, "slow"))
			return genuine
		}, patience).Should(Equal(injected))

		s.create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "busy"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "busy"}},
			RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		})
		go func() { // takes the server's one seat
			for s.t.Context().Err() == nil {
				_ = s.post(s.t.Context(), s.as("busy"), "slow")
			}
		}()
		in := faults.New(s.t, dry.Throttled(time.Second))
		for _, err := range []error{
			createIn("slow")(in.Client(admin)), s.post(ctx, in.Config(config), "slow"),
			s.post(ctx, in.Proxy(config).Config, "slow"),
		} {
			s.Eventually(func() string { return wire(s.post(ctx, s.as("busy"), namespace)) }, patience).
				Should(Equal(wire(err)))
		}
	})
	// etcd cannot be made to time out at will, but the server passes all its errors on alike.
	run("etcd", func(s realServer) {
		s.same(dry.EtcdTimeout(), createIn(namespace), func() error {
			huge := fixtures.ConfigMap(namespace, "huge", map[string]string{"a": strings.Repeat("x", 1e6)},
				fixtures.Annotation("a", strings.Repeat("x", 2e5)))
			huge.Finalizers = strings.Fields(strings.Repeat("example.com/"+strings.Repeat("x", 60)+" ", 7000))
			err := admin.Create(ctx, huge)
			if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
				status.ErrStatus.Message = strings.Replace(status.ErrStatus.Message, "is too large", "timed out", 1)
			}
			return err
		})
	})
	run("expired watch", func(s realServer) {
		s.create(sample.NewWidget(namespace, "w"))
		end := func(c client.WithWatch, version string) error {
			w, err := c.Watch(ctx, &sample.WidgetList{},
				&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}})
			s.Expect(err).NotTo(HaveOccurred())
			defer w.Stop()
			event := <-w.ResultChan()
			s.Expect(event.Type).To(Equal(watch.Error))
			return apierrors.FromObject(event.Object)
		}
		s.same(all.ExpireWatch(), func(c client.WithWatch) error { return end(c, "0") }, func() error {
			return end(admin, "1")
		})
	})
	run("unavailable", func(s realServer) {
		api := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
		s.Expect(api.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").SetHeader("Content-Type",
			"application/json").Body([]byte(`{
			"metadata": {"name": "v1.absent.example.com"},
			"spec": {"group": "absent.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": {"namespace": "default", "name": "absent"}}
		}`)).Do(ctx).Error()).To(Succeed())
		get := func(config *rest.Config) string {
			return wire(kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().
				AbsPath("/apis/absent.example.com/v1/things").Do(ctx).Error())
		}
		injected := get(faults.New(s.t, all.Unavailable()).Config(config))
		s.Eventually(get, patience).WithArguments(config).Should(Equal(injected))
	})
}
