package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

const conversionTimeout = 30 * time.Second

// Convert has the webhook of a custom resource turn obj into another version.
func (c *Caller) Convert(ctx context.Context, obj client.Object, to *catalog.Resource) (client.Object, error) {
	converted, err := c.convert(ctx, obj, to)
	if err != nil {
		return nil, fmt.Errorf("conversion webhook for %s failed: %w", obj.GetObjectKind().GroupVersionKind(), err)
	}
	return converted, nil
}

func (c *Caller) convert(ctx context.Context, obj client.Object, to *catalog.Resource) (client.Object, error) {
	webhook := to.Definition.Object.Spec.Conversion.Webhook
	config := admissionregistrationv1.WebhookClientConfig{
		URL: webhook.ClientConfig.URL, CABundle: webhook.ClientConfig.CABundle,
		Service: (*admissionregistrationv1.ServiceReference)(webhook.ClientConfig.Service),
	}
	review := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{
			APIVersion: apiextensionsv1.GroupName + "/" + reviewVersion(webhook.ConversionReviewVersions),
			Kind:       "ConversionReview",
		},
		Request: &apiextensionsv1.ConversionRequest{
			UID: c.NewUID(), DesiredAPIVersion: to.Kind.GroupVersion().String(),
			Objects: []runtime.RawExtension{{Object: obj}},
		},
	}
	var reply apiextensionsv1.ConversionReview
	if err := c.post(ctx, config, conversionTimeout, review, &reply); err != nil {
		return nil, err
	}
	switch response := reply.Response; {
	case response == nil || response.UID != review.Request.UID:
		return nil, errors.New("the reply does not answer the review")
	case response.Result.Status != metav1.StatusSuccess:
		return nil, errors.New(response.Result.Message)
	case len(response.ConvertedObjects) != 1:
		return nil, fmt.Errorf("returned %d objects, expected 1", len(response.ConvertedObjects))
	}
	converted := &unstructured.Unstructured{}
	if err := converted.UnmarshalJSON(reply.Response.ConvertedObjects[0].Raw); err != nil {
		return nil, err
	}
	if converted.GroupVersionKind() != to.Kind ||
		client.ObjectKeyFromObject(converted) != client.ObjectKeyFromObject(obj) || converted.GetUID() != obj.GetUID() {
		return nil, fmt.Errorf("returned %s %s, expected %s with the same namespace, name and UID",
			converted.GroupVersionKind(), converted.GetName(), to.Kind)
	}
	// Of the metadata, a webhook may change only labels and annotations.
	labels, annotations := converted.GetLabels(), converted.GetAnnotations()
	converted.Object["metadata"] = runtime.DeepCopyJSONValue(obj.(*unstructured.Unstructured).Object["metadata"])
	converted.SetLabels(labels)
	converted.SetAnnotations(annotations)
	_, err := to.Prune(converted)
	return converted, err
}

// reviewVersion picks the first version of a review that both sides speak. The two have the same fields.
func reviewVersion(offered []string) string {
	if i := slices.IndexFunc(offered, func(v string) bool { return v == "v1" || v == "v1beta1" }); i >= 0 {
		return offered[i]
	}
	return "v1"
}
