//go:build real

package keeper_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

func TestRealOrphaning(t *testing.T) {
	s := orphanStory()
	s.Cluster.Backend = "envtest"
	s.Run(t)
}

// These rest most on how the server behaves. make keeper-real runs all the others too.
func TestRealSetup(t *testing.T) {
	t.Setenv("SEATRIAL_BACKEND", "envtest")
	t.Run("upgrade", TestSetupTakesOverFromTheReleasedKeeper)
	t.Run("apply", TestSetupFollowsTheManifest)
	t.Run("requests", TestSetupMakesFewRequests)
}

// Some distributions check who may set an owner reference. The other tests' server does not.
func TestRealRightsWithOwnerReferencesEnforced(t *testing.T) {
	g := NewWithT(t)
	env := &envtest.Environment{
		UseExistingCluster: new(false), CRDs: []*apiextensionsv1.CustomResourceDefinition{sample.CRD()},
	}
	env.ControlPlane.GetAPIServer().Configure().Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	config, err := env.Start()
	t.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })
	g.Expect(err).NotTo(HaveOccurred())
	admin, err := client.New(config, client.Options{Scheme: sample.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	user, err := env.AddUser(envtest.User{Name: "operator"}, config)
	g.Expect(err).NotTo(HaveOccurred())

	s := newSite(t, admin, user.Config(), func() string {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "site-"}}
		g.Expect(admin.Create(t.Context(), namespace)).To(Succeed())
		return namespace.Name
	})
	defer func() { s.stop() }()
	rights, operator := documentedRights(t), rbacv1.Subject{Kind: rbacv1.UserKind, Name: "operator"}
	s.grant(operator, "", rights[""])
	s.grant(operator, s.own, rights["site-system"])

	c, err := client.New(user.Config(), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	blocking := fixtures.Service(s.db.Namespace, "probe", 80)
	blocking.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "1", BlockOwnerDeletion: new(true)},
	}
	s.Eventually(func() error { return c.Create(s.ctx, blocking.DeepCopy(), client.DryRunAll) }).
		Should(MatchError(ContainSubstring("cannot set blockOwnerDeletion")), "the plugin is on")
	s.Eventually(func() error { return c.List(s.ctx, &corev1.SecretList{}, client.InNamespace(s.own)) }).Should(Succeed())
	s.useEveryRight()
}
