package tracker_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

func deployment(replicas int32, env ...string) *appsv1.Deployment {
	app := map[string]string{"app": "web"}
	container := corev1.Container{
		Name: "web", Image: "example.com/web:1", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
	}
	for _, name := range env {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: "v"})
	}
	return &appsv1.Deployment{ObjectMeta: testbed.Named("web"), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
		},
	}}
}

func TestDefaultsAreNotDrift(t *testing.T) {
	b := newBed(t)
	service := &corev1.Service{
		ObjectMeta: testbed.Named("web"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
	objects := []client.Object{deployment(1), service, sample.NewWidget("default", "child"), cm("empty"),
		&corev1.Secret{ObjectMeta: testbed.Named("secret"), StringData: map[string]string{"k": "v"}}}
	b.rollOut(objects...)
	b.Expect(b.Calls(faults.Write, func() {
		b.Must(b.dispatch(tracker.DispatchOptions{Complete: true, Repair: true}, objects...))
		b.repair()
		b.collect(tracker.CollectOptions{})
	})).To(BeEmpty())
}

func TestAnApplyKeepsWhatOthersAdded(t *testing.T) {
	b := newBed(t)
	labelled := deployment(1, "KEPT", "DROPPED")
	labelled.Labels = map[string]string{"ours": "v"}
	b.rollOut(labelled)
	live := testbed.Live(b.Bed, labelled)
	live.Labels["theirs"] = "v"
	live.Spec.Template.Spec.Containers = append(live.Spec.Template.Spec.Containers,
		corev1.Container{Name: "sidecar", Image: "example.com/sidecar"})
	b.Must(b.Admin.Update(b.Ctx, live))
	b.Expect(b.Calls(faults.Write, b.repair)).To(BeEmpty())

	b.rollOut(deployment(2, "KEPT"))
	live = testbed.Live(b.Bed, live)
	b.Expect(live.Labels).To(And(HaveKey("theirs"), Not(HaveKey("ours"))))
	b.Expect(live.Spec.Template.Spec.Containers).
		To(HaveExactElements(HaveField("Env", HaveLen(1)), HaveField("Name", "sidecar")))
}

func TestDispatchLeavesDriftToRepair(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a", "k", "v"))
	b.Must(b.dispatch(tracker.DispatchOptions{MetadataOnly: true}, cm("bare", "k", "v")))
	b.Patch(cm("a"), `{"data":{"k":"drift"}}`)
	b.Patch(cm("bare"), `{"data":{"k":"drift"}}`)
	b.Expect(b.set().Dispatch(b.Ctx, manifests(cm("a", "k", "v")), tracker.DispatchOptions{})).
		To(HaveExactElements(HaveField("Operation", syncer.Unchanged)))
	b.Expect(b.set().Repair(b.Ctx)).To(HaveExactElements(HaveField("Operation", syncer.Updated)))
	b.Expect([]string{b.data("a")["k"], b.data("bare")["k"]}).To(HaveExactElements("v", "drift"))
}

func TestReturningToAManifestAfterALostReply(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a", "k", "1"))
	b.Faults.Add(faults.On(faults.Apply, cm("a")).Nth(1).Timeout().Stored())
	b.Expect(b.dispatch(tracker.DispatchOptions{SkipDryRun: true}, cm("a", "k", "2"))).NotTo(Succeed())
	b.rollOut(cm("a", "k", "1"))
	b.Expect(b.data("a")["k"]).To(Equal("1"))
}

func TestNothingIsWrittenUnlessAllPass(t *testing.T) {
	refused := errors.New("refused")
	check := tracker.DispatchOptions{
		Checks: []tracker.Check{func(_ context.Context, manifest, _ *unstructured.Unstructured) error {
			if manifest.GetName() == "checked" {
				return refused
			}
			return nil
		}},
	}
	forged := &corev1.Secret{ObjectMeta: testbed.Named("forged"), Type: "keeper.seatrial.dev/record"}
	denied := MatchError(tracker.ErrDenied)
	for _, test := range []struct {
		admission tracker.Admission
		bad       client.Object
		want      OmegaMatcher
	}{
		{tracker.Admission{}, deployment(-1), MatchError(apierrors.IsInvalid, "IsInvalid")},
		{tracker.Admission{}, cm("checked"), MatchError(refused)},
		{tracker.Admission{}, cm("good"), MatchError(ContainSubstring("twice"))},
		{tracker.Admission{}, forged, denied},
		{tracker.Admission{SameNamespace: true}, abroad(cm("abroad")), denied},
		{tracker.Admission{SameNamespace: true}, &corev1.Namespace{ObjectMeta: testbed.Named("new")}, denied},
		{tracker.Admission{Allow: []string{"ConfigMap"}}, deployment(1), denied},
		{tracker.Admission{Deny: []string{"*.apps"}}, deployment(1), denied},
		{tracker.Admission{Deny: []string{"Deployment.apps"}}, deployment(1), denied},
	} {
		b := newBed(t)
		b.options.Admission = test.admission
		b.Expect(b.dispatch(check, cm("good"), test.bad)).To(test.want)
		b.Expect(b.names()).To(BeEmpty())
		b.Expect(b.records()).To(BeEmpty())
	}
}

func TestBadOptions(t *testing.T) {
	b := newBed(t)
	for _, o := range []tracker.Options{
		{}, {Namespace: "Home"}, {Namespace: "home", Name: "a/b"}, {Namespace: "home", Compression: "lz4"},
		{Namespace: "home", Admission: tracker.Admission{Allow: []string{"Pod"}, Deny: []string{"Secret"}}},
		{Namespace: "home", Admission: tracker.Admission{Deny: []string{"Deployment"}}},
		{Namespace: "home", Admission: tracker.Admission{Deny: []string{"Deployment.v1.apps"}}},
		{Namespace: "home", Admission: tracker.Admission{Deny: []string{"deployments.apps"}}},
	} {
		b.Expect(tracker.New(b.Client, o)).Error().To(HaveOccurred(), "%+v", o)
	}
	b.scope.Policies.ApplyOnce = []policy.ApplyOnce{{Paths: []string{"spec..replicas"}}}
	b.Expect(b.dispatch(complete, cm("a"))).To(MatchError(ContainSubstring("malformed path")))
	b.scope, b.owner = tracker.Scope{}, sample.NewWidget("default", "unread")
	b.Expect(b.dispatch(complete, cm("a"))).To(MatchError(ContainSubstring("read from the cluster")))
	b.Expect(b.Faults.Calls()).To(BeEmpty())
}

func TestEntries(t *testing.T) {
	b := newBed(t)
	homeless := cm("a")
	homeless.Namespace = ""
	b.Must(b.dispatch(tracker.DispatchOptions{Creator: "me"}, homeless))
	b.Must(b.dispatch(tracker.DispatchOptions{Retention: policy.Forever},
		&rbacv1.ClusterRole{ObjectMeta: testbed.Named("role")}))
	b.Expect(b.set().Entries(b.Ctx)).To(Equal([]tracker.Entry{
		{Ref: tracker.Ref{Kind: "ConfigMap", Namespace: "default", Name: "a"}, Version: "v1", Creator: "me"},
		{
			Ref:     tracker.Ref{Group: rbacv1.GroupName, Kind: "ClusterRole", Name: "role"},
			Version: "v1", Retention: policy.Forever,
		},
	}))
}

func TestASecondCluster(t *testing.T) {
	b, edge := newBed(t), newBed(t)
	b.options.Connector = tracker.Connect(map[string]*rest.Config{"edge": edge.Cluster.Config()})
	_, err := b.set().Dispatch(b.Ctx,
		[]tracker.Manifest{{Object: cm("a", "at", "edge"), Cluster: "edge"}, {Object: cm("a", "at", "home")}}, complete)
	b.Must(err)
	b.Expect([]string{b.data("a")["at"], edge.data("a")["at"]}).To(HaveExactElements("home", "edge"))
	b.Expect(edge.records()).To(BeEmpty())
	_, err = b.set().Dispatch(b.Ctx, []tracker.Manifest{{Object: cm("a"), Cluster: "egde"}}, complete)
	b.Expect(err).To(MatchError(ContainSubstring(`cluster "egde"`)))
	b.rollOut(cm("a"))
	b.collect(tracker.CollectOptions{})
	b.Expect(edge.names()).To(BeEmpty())
	b.Expect(b.names()).To(HaveExactElements("a"))
}

func TestOnlyTargetsAreImpersonated(t *testing.T) {
	b := newBed(t)
	testbed.Create(b.Bed, &rbacv1.Role{
		ObjectMeta: testbed.Named("tenant"),
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"*"}},
		},
	})
	testbed.Create(b.Bed, &rbacv1.RoleBinding{ObjectMeta: testbed.Named("tenant"),
		RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "tenant"}, Subjects: []rbacv1.Subject{
			{Kind: "User", Name: "tenant"},
		}})
	b.scope.As.UserName = "tenant"
	b.Expect(b.dispatch(complete, cm("a"))).To(MatchError(ContainSubstring("Connector")))

	b.options.Connector = tracker.Connect(map[string]*rest.Config{"": b.Cluster.Config()})
	b.Expect(b.dispatch(complete, deployment(1))).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	b.rollOut(cm("a"))
	b.Expect(b.set().Revise(b.Ctx, "web", []byte("{}"))).To(HaveField("Revision", int64(1)))
	b.Expect(b.end()).To(BeTrue())
	b.Expect(b.names()).To(BeEmpty())
}

func TestASchemeWithoutBuiltInKinds(t *testing.T) {
	b, scheme := newBed(t), runtime.NewScheme()
	b.Must(sample.AddToScheme(scheme))
	var err error
	b.Client, err = client.NewWithWatch(b.Cluster.Config(), client.Options{Scheme: scheme})
	b.Must(err)
	b.rollOut(sample.NewWidget("default", "child"))
	b.Expect(b.end()).To(BeTrue())
	b.Expect(b.records()).To(BeEmpty())
}

func TestConcurrentDispatches(t *testing.T) {
	b := newBed(t)
	set, errs := b.set(), make([]error, 30)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			_, errs[i] = set.Dispatch(b.Ctx, manifests(cm(fmt.Sprint("cm-", i))), tracker.DispatchOptions{})
		})
	}
	group.Wait()
	b.Must(errors.Join(errs...))

	// Another process gets in between the reading of the record and its update.
	b.Faults.Add(faults.On(faults.Update, &corev1.Secret{}).Nth(1).Before(func(context.Context, faults.Request) {
		b.Must(b.dispatch(tracker.DispatchOptions{}, cm("theirs")))
	}))
	b.Must(b.dispatch(tracker.DispatchOptions{}, cm("ours")))
	b.Expect(set.Entries(b.Ctx)).To(HaveLen(32))
}

func TestCancellation(t *testing.T) {
	b := newBed(t)
	b.options.Parallelism = 1
	ctx, cancel := context.WithCancel(b.Ctx)
	b.Faults.Add(faults.On(faults.Create, cm("a")).After(func(context.Context, faults.Request) { cancel() }))
	_, err := b.set().Dispatch(ctx, manifests(cm("a"), cm("b")), tracker.DispatchOptions{SkipDryRun: true})
	b.Expect(err).To(MatchError(context.Canceled))
	b.Expect(b.names()).To(HaveExactElements("a"))
}
