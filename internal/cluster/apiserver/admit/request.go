package admit

import (
	"context"
	"slices"
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/rbac"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// A Chain is the admission control of one cluster.
type Chain struct {
	Store   *store.Store
	Caller  *Caller
	Catalog func() *catalog.Catalog
	// Convert returns an object in another version, without changing it.
	Convert func(ctx context.Context, obj client.Object, from, to *catalog.Resource) (client.Object, error)
	// Decode reads and defaults the JSON of an object.
	Decode func(resource *catalog.Resource, data []byte) (client.Object, error)

	charging sync.Mutex
}

// Active reports whether the cluster has any webhook or policy.
func (c *Chain) Active() bool {
	return c.Store.Count(mutating)+c.Store.Count(validating)+c.Store.Count(policyBindings) > 0
}

var (
	mutating       = admissionregistrationv1.Resource("mutatingwebhookconfigurations")
	validating     = admissionregistrationv1.Resource("validatingwebhookconfigurations")
	policies       = admissionregistrationv1.Resource("validatingadmissionpolicies")
	policyBindings = admissionregistrationv1.Resource("validatingadmissionpolicybindings")
)

// A Request is a write that awaits admission.
type Request struct {
	// Body is the kind of Object and Old: that of Resource, or one such as Scale.
	Resource, Body               *catalog.Resource
	Subresource, Namespace, Name string
	Operation                    admission.Operation
	Options                      runtime.Object
	DryRun                       bool
	User                         *authenticationv1.UserInfo
	// Object is nil for a deletion, and Old for a creation.
	Object, Old client.Object
	Warn        func(string)
}

// attributes describes the request as if it had been made to a version of its resource.
func (r *Request) attributes(resource *catalog.Resource) admission.Attributes {
	who := &user.DefaultInfo{Name: r.User.Username, UID: r.User.UID, Groups: r.User.Groups, Extra: map[string][]string{}}
	for key, values := range r.User.Extra {
		who.Extra[key] = values
	}
	namespace := r.Namespace
	if r.aboutNamespace() {
		namespace = r.Name
	}
	return admission.NewAttributesRecord(r.Object, r.Old, r.Body.Kind, namespace, r.Name,
		resource.GroupVersionResource(), r.Subresource, r.Operation, r.Options, r.DryRun, who)
}

func (r *Request) aboutNamespace() bool { return r.Resource.Storage == corev1.Resource("namespaces") }

// A target says which requests a webhook or a policy wants.
type target struct {
	rules               []admissionregistrationv1.RuleWithOperations
	policy              *admissionregistrationv1.MatchPolicyType
	namespaces, objects *metav1.LabelSelector
}

// match returns the version of the resource in which a target wants to see the request, or nil.
func (c *Chain) match(r *Request, t target) *catalog.Resource {
	if !slices.ContainsFunc(t.rules, r.mayFit) || !c.selects(r, t) {
		return nil
	}
	versions := []*catalog.Resource{r.Resource}
	if t.policy == nil || *t.policy == admissionregistrationv1.Equivalent {
		versions = append(versions, c.Catalog().Equivalents(r.Resource)...)
	}
	for _, version := range versions {
		attributes := r.attributes(version)
		if slices.ContainsFunc(t.rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
			return (&rules.Matcher{Rule: rule, Attr: attributes}).Matches()
		}) {
			return version
		}
	}
	return nil
}

// mayFit quickly rules most rules out, by the resource's name, which is the same in all its versions.
func (r *Request) mayFit(rule admissionregistrationv1.RuleWithOperations) bool {
	return slices.ContainsFunc(rule.Resources, func(name string) bool {
		return strings.HasPrefix(name, "*") || strings.HasPrefix(name, r.Resource.GroupResource().Resource)
	})
}

func (c *Chain) selects(r *Request, t target) bool {
	objects := slices.DeleteFunc([]client.Object{r.Object, r.Old}, func(obj client.Object) bool { return obj == nil })
	if !slices.ContainsFunc(objects, func(obj client.Object) bool { return selected(t.objects, obj) }) {
		return false
	}
	if r.aboutNamespace() {
		return selected(t.namespaces, objects[0])
	}
	namespace := c.namespace(r)
	return namespace == nil || selected(t.namespaces, namespace)
}

func (c *Chain) namespace(r *Request) *corev1.Namespace {
	if record := c.Store.Get(corev1.Resource("namespaces"), client.ObjectKey{Name: r.Namespace}); record != nil {
		return record.Object.(*corev1.Namespace)
	}
	return nil
}

// selected treats a missing selector as one that selects everything.
func selected(selector *metav1.LabelSelector, obj client.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(obj.GetLabels()))
}

// A view is a request as one webhook or policy sees it.
type view struct {
	*admission.VersionedAttributes
	resource, body *catalog.Resource
	object, old    runtime.Object
}

func (c *Chain) view(ctx context.Context, r *Request, version *catalog.Resource) (view, error) {
	v := view{resource: version, body: version}
	if r.Body != r.Resource {
		v.body = r.Body
	}
	var objects [2]runtime.Object
	for i, obj := range []client.Object{r.Object, r.Old} {
		if obj == nil {
			continue
		}
		converted, err := c.Convert(ctx, obj, r.Body, v.body)
		if err != nil {
			return v, err
		}
		objects[i] = converted
	}
	v.VersionedAttributes = &admission.VersionedAttributes{
		Attributes: r.attributes(r.Resource), VersionedKind: v.body.Kind,
	}
	v.object, v.old = objects[0], objects[1]
	serverside.SetObjects(v.VersionedAttributes, v.object, v.old)
	return v, nil
}

func (c *Chain) authorizer() celAuthorizer { return celAuthorizer{rbac.Authorizer{Store: c.Store}} }
