package apiserver_test

import (
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

func TestRolesHoldForImpersonatedUsersAndTokens(t *testing.T) {
	g, s, ctx := NewWithT(t), newServer(t, apiserver.Options{}), t.Context()
	role := func(name, rules string) client.Object {
		return object(
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: default, name: %s}, rules: [%s]}`, name, rules)
	}
	account, request := &corev1.ServiceAccount{ObjectMeta: configMap("robot").ObjectMeta},
		&authenticationv1.TokenRequest{}
	for _, obj := range []client.Object{
		account, configMap("mine"), configMap("other"),
		role("robot",
			`{apiGroups: [""], resources: [configmaps], resourceNames: [mine, absent], verbs: [get, list, patch]}, {apiGroups: ["*"], resources: [roles], verbs: [create]}`),
		object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: default, name: robot},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: robot}, subjects: [{kind: ServiceAccount, name: robot}]}`),
	} {
		g.Expect(s.Client().Create(ctx, obj)).To(Succeed())
	}
	g.Expect(s.Client().SubResource("token").Create(ctx, account, request)).To(Succeed())

	forbidden := MatchError(apierrors.IsForbidden, "forbidden")
	connect := func(adjust func(*rest.Config)) client.Client {
		config := s.Config()
		adjust(config)
		c, err := client.New(config, client.Options{Mapper: s.RESTMapper()})
		g.Expect(err).NotTo(HaveOccurred())
		return client.NewNamespacedClient(c, "default")
	}
	holder := connect(func(c *rest.Config) { c.BearerToken = request.Status.Token })
	for _, c := range []client.Client{
		holder, connect(func(c *rest.Config) { c.Impersonate.UserName = "system:serviceaccount:default:robot" }),
	} {
		g.Expect(c.Get(ctx, client.ObjectKey{Name: "mine"}, &corev1.ConfigMap{})).To(Succeed())
		g.Expect(c.Get(ctx, client.ObjectKey{Name: "other"}, &corev1.ConfigMap{})).To(MatchError(
			`configmaps "other" is forbidden: User "system:serviceaccount:default:robot" cannot get resource "configmaps" in API group "" in the namespace "default"`))
		g.Expect(c.List(ctx, &corev1.ConfigMapList{})).To(forbidden)
		g.Expect(c.List(ctx, &corev1.ConfigMapList{}, client.MatchingFields{"metadata.name": "mine"})).To(Succeed())
		absent := client.ApplyConfigurationFromUnstructured(
			object(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: absent}}`))
		g.Expect(c.Apply(ctx, absent, client.FieldOwner("me"))).To(MatchError(ContainSubstring("cannot create")))
		g.Expect(c.Create(ctx, role("less",
			`{apiGroups: [""], resources: [configmaps], resourceNames: [mine], verbs: [get]}`),
			client.DryRunAll)).To(Succeed())
		g.Expect(c.Create(ctx, role("more", `{apiGroups: [""], resources: [configmaps], verbs: [get]}`))).
			To(MatchError(ContainSubstring("not currently held")))
	}
	climber := connect(func(c *rest.Config) { c.BearerToken, c.Impersonate.UserName = request.Status.Token, "admin" })
	g.Expect(climber.List(ctx, &corev1.ConfigMapList{})).To(MatchError(ContainSubstring("cannot impersonate")))

	g.Expect(s.Issued(request.Status.Token + "x")).To(BeFalse())
	g.Expect(s.Client().Delete(ctx, account)).To(Succeed())
	g.Expect(holder.List(ctx, &corev1.ConfigMapList{})).To(MatchError(apierrors.IsUnauthorized, "unauthorized"))
}
