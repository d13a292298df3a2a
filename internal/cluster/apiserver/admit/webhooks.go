package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// A hook is a webhook of either sort: a validating one has a subset of these fields.
type hook = admissionregistrationv1.MutatingWebhook

// Mutate passes the request through the mutating webhooks, and replaces r.Object as they say.
func (c *Chain) Mutate(ctx context.Context, r *Request) error {
	if r.Resource.Kind.Group == admissionregistrationv1.GroupName {
		return nil // or a broken webhook could not be removed
	}
	var hooks []*hook
	configurations, _, _ := c.Store.List(mutating, store.Query{})
	for _, record := range configurations {
		webhooks := record.Object.(*admissionregistrationv1.MutatingWebhookConfiguration).Webhooks
		for i := range webhooks {
			hooks = append(hooks, &webhooks[i])
		}
	}
	// A webhook may ask to be called a second time if the object changes after its turn.
	var called, again []*hook
	for pass := range 2 {
		for _, h := range hooks {
			if pass > 0 && !slices.Contains(again, h) {
				continue
			}
			before := r.Object
			if err := c.call(ctx, r, h, true); err != nil {
				return err
			}
			if before != r.Object && !equality.Semantic.DeepEqual(before, r.Object) {
				again, called = append(again, called...), nil
			}
			if ptr.Deref(h.ReinvocationPolicy, "") == admissionregistrationv1.IfNeededReinvocationPolicy {
				called = append(called, h)
			}
		}
	}
	return nil
}

// Validate asks the policies and then the validating webhooks whether the request may proceed.
func (c *Chain) Validate(ctx context.Context, r *Request) error {
	if r.Resource.Kind.Group == admissionregistrationv1.GroupName {
		return nil
	}
	if err := c.enforcePolicies(ctx, r); err != nil {
		return err
	}
	var first error
	configurations, _, _ := c.Store.List(validating, store.Query{})
	for _, record := range configurations {
		for _, w := range record.Object.(*admissionregistrationv1.ValidatingWebhookConfiguration).Webhooks {
			// A real server calls them all at once, so a refusal spares none of them the call.
			if err := c.call(ctx, r, &hook{
				Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules,
				FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
				NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects,
				TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
				MatchConditions: w.MatchConditions,
			}, false); first == nil {
				first = err
			}
		}
	}
	return first
}

// call consults one webhook, if it wants the request.
func (c *Chain) call(ctx context.Context, r *Request, h *hook, mutates bool) error {
	version := c.match(r, target{h.Rules, h.MatchPolicy, h.NamespaceSelector, h.ObjectSelector})
	if version == nil {
		return nil
	}
	v, err := c.view(ctx, r, version)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	lenient := ptr.Deref(h.FailurePolicy, "") == admissionregistrationv1.Ignore
	if wanted, err := c.conditionsHold(ctx, v, h.MatchConditions, nil); err != nil && !lenient {
		return apierrors.NewForbidden(r.Resource.GroupResource(), r.Name, err)
	} else if !wanted {
		return nil
	}
	response, err := c.review(ctx, v, h, mutates)
	if err != nil {
		if lenient {
			return nil
		}
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", h.Name, err))
	}
	for _, warning := range response.Warnings {
		r.Warn(warning)
	}
	if !response.Allowed {
		return webhookerrors.ToStatusErr(h.Name, response.Result)
	}
	if len(response.Patch) == 0 {
		return nil
	}
	if err := c.patch(ctx, r, v, response.Patch); err != nil {
		return apierrors.NewInternalError(fmt.Errorf("admission webhook %q: %w", h.Name, err))
	}
	return nil
}

func (v view) request() *admissionv1.AdmissionRequest {
	return cel.CreateAdmissionRequest(v.Attributes, metav1.GroupVersionResource(v.resource.GroupVersionResource()),
		metav1.GroupVersionKind(v.body.Kind))
}

func (c *Chain) review(ctx context.Context, v view, h *hook, mutates bool) (*admissionv1.AdmissionResponse, error) {
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{
			APIVersion: admissionv1.GroupName + "/" + reviewVersion(h.AdmissionReviewVersions), Kind: "AdmissionReview",
		},
		Request: v.request(),
	}
	object, errNew := values.JSON(v.object)
	old, errOld := values.JSON(v.old)
	if err := errors.Join(errNew, errOld); err != nil {
		return nil, err
	}
	review.Request.UID = c.Caller.NewUID()
	review.Request.Object, review.Request.OldObject = runtime.RawExtension{Raw: object}, runtime.RawExtension{Raw: old}
	var reply admissionv1.AdmissionReview
	if err := c.Caller.post(ctx, h.ClientConfig, time.Duration(ptr.Deref(h.TimeoutSeconds, 10))*time.Second,
		review, &reply); err != nil {
		return nil, fmt.Errorf("failed to call webhook: %w", err)
	}
	var problem string
	switch response := reply.Response; {
	case response == nil:
		problem = "webhook response was absent"
	case response.UID != review.Request.UID:
		problem = fmt.Sprintf("expected response.uid=%q, got %q", review.Request.UID, response.UID)
	case reply.TypeMeta != review.TypeMeta:
		problem = fmt.Sprintf("expected webhook response of %v, got %v",
			review.GroupVersionKind(), reply.GroupVersionKind())
	case len(response.Patch) > 0 && !mutates:
		problem = "validating webhook may not return response.patch"
	case len(response.Patch) > 0 && ptr.Deref(response.PatchType, "") != admissionv1.PatchTypeJSONPatch:
		problem = "webhook returned response.patch but not response.patchType"
	default:
		return response, nil
	}
	return nil, errors.New("received invalid webhook response: " + problem)
}

func (c *Chain) patch(ctx context.Context, r *Request, v view, patch []byte) error {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil || len(operations) == 0 {
		return err
	}
	if r.Object == nil {
		return errors.New("attempted to modify the object, which is not supported for this operation")
	}
	data, err := values.JSON(v.object)
	if err != nil {
		return err
	}
	if data, err = ApplyPatch(operations, data); err != nil {
		return err
	}
	patched, err := c.Decode(v.body, data)
	if err != nil {
		return err
	}
	r.Object, err = c.Convert(ctx, patched, v.body, r.Body)
	return err
}
