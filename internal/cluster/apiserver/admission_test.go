package apiserver_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

func webhookConfiguration(kind, clientConfig, extra string) client.Object {
	return object(
		`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: test}, webhooks: [{
name: hook.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: %s, %s
rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]}]}`, kind, clientConfig, extra)
}

func TestWebhooksOverASocket(t *testing.T) {
	mux := http.NewServeMux()
	handle := func(path string, answer func(admission.Request) admission.Response) {
		mux.Handle(path, &admission.Webhook{
			Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
				return answer(req)
			}),
		})
	}
	handle("/mutate", func(req admission.Request) admission.Response {
		if req.Object.Raw == nil {
			return admission.Allowed("")
		}
		return admission.Patched("", webhook.JSONPatchOp{
			Operation: "add", Path: "/data",
			Value: map[string]string{"seen": string(req.Operation) + " by " + req.UserInfo.Username},
		})
	})
	handle("/validate", func(req admission.Request) admission.Response {
		return admission.ValidationResponse(req.Operation != "DELETE", "it stays")
	})
	hooks := httptest.NewTLSServer(mux)
	defer hooks.Close()
	ca := base64.StdEncoding.EncodeToString(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw}))
	at := func(path string) string { return `{url: "` + hooks.URL + path + `", caBundle: ` + ca + `}` }

	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
		ctx := t.Context()
		g.Expect(c.Create(ctx, webhookConfiguration("Mutating", at("/mutate"),
			`matchConditions: [{name: named, expression: "request.name != 'exempt'"}],`))).To(Succeed())
		g.Expect(c.Create(ctx, webhookConfiguration("Validating", at("/validate"),
			"objectSelector: {matchLabels: {keep: always}},"))).To(Succeed())
		exempt, kept := configMap("exempt"), configMap("kept")
		kept.Labels = map[string]string{"keep": "always"}
		g.Expect(c.Create(ctx, exempt)).To(Succeed())
		g.Expect(c.Create(ctx, kept)).To(Succeed())
		g.Expect(exempt.Data).To(BeEmpty())
		g.Expect(kept.Data).To(HaveKeyWithValue("seen", "CREATE by admin"))
		g.Expect(c.Update(ctx, kept)).To(Succeed())
		g.Expect(kept.Data).To(HaveKeyWithValue("seen", "UPDATE by admin"))
		g.Expect(c.Delete(ctx, exempt)).To(Succeed())
		g.Expect(c.Delete(ctx, kept)).To(MatchError(`admission webhook "hook.example.com" denied the request: it stays`))
	})
}

func TestAnUnreachableWebhookFollowsItsFailurePolicy(t *testing.T) {
	for policy, want := range map[string]OmegaMatcher{
		"Fail": MatchError(ContainSubstring(`failed calling webhook "hook.example.com"`)), "Ignore": Succeed(),
	} {
		g, c := NewWithT(t), newServer(t, apiserver.Options{}).Client()
		g.Expect(c.Create(t.Context(), webhookConfiguration("Validating",
			"{service: {namespace: ns, name: absent}}", "failurePolicy: "+policy+","))).To(Succeed())
		g.Expect(c.Create(t.Context(), configMap("a"))).To(want)
	}
}

func TestAdmissionPolicyWithParameters(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
		for _, text := range []string{
			`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: limits}, data: {most: "2"}}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: small}, spec: {
paramKind: {apiVersion: v1, kind: ConfigMap}, variables: [{name: most, expression: int(params.data.most)}],
matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]},
validations: [{expression: object.spec.replicas <= variables.most, messageExpression: "'at most ' + params.data.most"}]}}`,
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: all}, spec: {
policyName: small, validationActions: [Deny], paramRef: {name: limits, parameterNotFoundAction: Deny}}}`,
		} {
			g.Expect(c.Create(t.Context(), object("%s", text))).To(Succeed())
		}
		broken := webhookConfiguration("Validating", `{service: {namespace: ns, name: absent}}`,
			`matchConditions: [{name: named, expression: "1 +"}],`)
		g.Expect(c.Create(t.Context(), broken)).
			To(MatchError(ContainSubstring("webhooks[0].matchConditions[0].expression")))
		d := deployment("a")
		g.Expect(c.Create(t.Context(), d)).To(Succeed())
		d.Spec.Replicas = new(int32(3))
		g.Expect(c.Update(t.Context(), d)).
			To(And(MatchError(apierrors.IsInvalid, "invalid"), MatchError(HaveSuffix("denied request: at most 2"))))
	})
}

func TestNewObjectsTakeDefaultsFromOthers(t *testing.T) {
	g, c, ctx := NewWithT(t), newServer(t, apiserver.Options{}).Client(), t.Context()
	for _, text := range []string{
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/disk}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}`,
		`{apiVersion: v1, kind: LimitRange, metadata: {namespace: default, name: small}, spec: {limits: [{type: Container, default: {cpu: 1}, max: {cpu: 2}}]}}`,
	} {
		g.Expect(c.Create(ctx, object("%s", text))).To(Succeed())
	}
	claim := object(
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	g.Expect(c.Create(ctx, claim)).To(Succeed())
	g.Expect(claim.Object["spec"]).To(HaveKeyWithValue("storageClassName", "usual"))

	const pod = `{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: a}, spec: {priorityClassName: %s, containers: [{name: c, image: i, resources: {limits: {%s}}}]}}`
	g.Expect(c.Create(ctx, object(pod, "absent", ""))).
		To(MatchError(HaveSuffix("no PriorityClass with name absent was found")))
	g.Expect(c.Create(ctx, object(pod, "high", "cpu: 3"))).
		To(MatchError(HaveSuffix("maximum cpu usage per Container is 2, but limit is 3")))
	created := object(pod, "high", "")
	g.Expect(c.Create(ctx, created)).To(Succeed())
	g.Expect(created.Object["spec"]).To(And(
		HaveKeyWithValue("priority", int64(7)),
		HaveKeyWithValue("containers",
			ConsistOf(HaveKeyWithValue("resources", HaveKeyWithValue("limits", HaveKeyWithValue("cpu", "1")))))))
}
