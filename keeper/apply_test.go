package keeper_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestSetupUndoesPeopleAndKeepsControllers(t *testing.T) {
	for name, o := range map[string]cache.Options{
		"whole": {}, "stripped": {DefaultTransform: cache.TransformStripManagedFields()},
	} {
		t.Run(name+" cache", func(t *testing.T) {
			onSite(t, func(s *site) {
				s.cache = o
				s.up(s.adding(s.Pooler, s.Service, s.Config))
				s.patch("mesh", s.Pooler,
					`{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"mesh"}]}}}}`)
				s.patch("kubectl-rollout", s.Pooler,
					`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
				s.patch("kubectl-edit", s.Pooler,
					`{"metadata":{"labels":{"team":"a"}},"spec":{"replicas":2,"template":{"spec":{
					"hostPID":true,"containers":[{"name":"pooler","securityContext":{"privileged":true},
					"livenessProbe":{"exec":{"command":["true"]}}},{"name":"debug","image":"shell"}]}}}}`)
				s.patch("anyone", s.Service, `{"spec":{"selector":{"extra":"key"}}}`)
				s.patch("kubectl-patch", s.Config, `{"data":{"theirs":"v"}}`)
				s.patch("injector", s.Config, `{"data":{"ca":"v"}}`)

				s.Eventually(s.Pooler).Should(matchers.ContainYAML(`
					metadata: {labels: {team: a}}
					spec:
					  replicas: 2
					  template:
					    metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}
					    spec:
					      hostPID: null
					      containers: [{name: sidecar}, {name: pooler, securityContext: null, livenessProbe: null}]`).
					In(s.c))
				s.Expect(live(s, s.Pooler).Spec.Template.Spec.Containers).To(HaveLen(2))
				s.Eventually(s.Service).Should(matchers.ContainYAML(`spec: {selector: {extra: null}}`).In(s.c))
				s.Eventually(s.Config).Should(matchers.ContainYAML(`data: {theirs: null, ca: v}`).In(s.c))
				s.Expect(live(s, s.Config).ManagedFields).To(ContainElement(
					And(HaveField("Manager", "database"), HaveField("Operation", BeEquivalentTo("Apply")))))
				s.Eventually(s.ready).Should(Equal("True"))
				s.rest()
				s.Expect(s.requests(s.poke)).To(BeEmpty())
			})
		})
	}
}

func TestSetupFollowsTheManifest(t *testing.T) {
	onSite(t, func(s *site) {
		spec, udp := &s.Pooler.Spec, corev1.ServicePort{Name: "udp", Port: 3306, Protocol: corev1.ProtocolUDP}
		pod := &spec.Template.Spec
		spec.Replicas = new(int32(3))
		pod.Volumes = []corev1.Volume{
			{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "a"}}},
		}
		pod.Containers[0].LivenessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"x"}}},
		}
		s.cluster.Create(s.t, fixtures.Secret(s.db.Namespace, "a", nil))
		s.up(s.adding(s.Pooler, s.Service))

		spec.Replicas, pod.Containers[0].LivenessProbe = nil, nil
		pod.Volumes[0].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		s.Service.Spec.Ports = append(s.Service.Spec.Ports, udp)
		s.upgrade(s.adding(s.Pooler, s.Service))
		s.Expect(live(s, s.Pooler)).To(matchers.ContainYAML(
			`spec: {replicas: 3, template: {spec: {volumes: [{secret: null}], containers: [{livenessProbe: null}]}}}`))
		s.Expect(live(s, s.Service).Spec.Ports).To(ConsistOf(HaveField("Name", "sql"), HaveField("Name", "udp")))

		spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		s.Service.Spec.Ports = []corev1.ServicePort{udp}
		s.upgrade(s.adding(s.Pooler, s.Service))
		s.Expect(live(s, s.Pooler).Spec.Strategy).To(Equal(spec.Strategy))
		s.Expect(live(s, s.Service).Spec.Ports).To(ConsistOf(HaveField("Name", "udp")))

		// A create accepts this, and an apply does not.
		pod.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "default"}, {Name: "A", Value: "override"}}
		s.upgrade(s.adding(s.Pooler, s.Service))
		s.Expect(live(s, s.Pooler).Spec.Template.Spec.Containers[0].Env).To(Equal(pod.Containers[0].Env))
		s.Eventually(s.ready).Should(Equal("True"))
	})
}

func TestSetupKeepsWhatAnAdoptedObjectHad(t *testing.T) {
	onSite(t, func(s *site) {
		theirs := s.Config.DeepCopy()
		theirs.Data["theirs"], s.Config.Data["dropped"], theirs.Data["dropped"] = "v", "v", "v"
		s.Expect(s.c.Create(s.ctx, theirs, client.FieldOwner("kubectl-create"))).To(Succeed())
		adopting := func() options {
			return with(s.adding(s.Config), policy.Set{TakeOver: []policy.Selector{{All: true}}})
		}
		s.up(adopting())
		delete(s.Config.Data, "dropped")
		s.upgrade(adopting())
		s.Expect(live(s, s.Config)).To(And(
			matchers.BeControlledBy(s.db), HaveField("Data", map[string]string{"db.conf": "default", "theirs": "v"})))
	})
}

func with(o options, p policy.Set) options {
	o.Scope = func(*sample.Widget) tracker.Scope { return tracker.Scope{Policies: p} }
	return o
}
