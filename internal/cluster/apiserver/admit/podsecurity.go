package admit

import (
	"context"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	podsecurity "k8s.io/pod-security-admission/admission"
	podsecurityconfig "k8s.io/pod-security-admission/admission/api"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/metrics"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// podSecurity is upstream's plugin as a real server configures it, without a cluster to look at.
var podSecurity = sync.OnceValue(func() podsecurity.Admission {
	evaluator, err := serverside.PodSecurityEvaluator()
	utilruntime.Must(err)
	const level, version = string(api.LevelPrivileged), api.VersionLatest
	plugin := podsecurity.Admission{
		Evaluator: evaluator, Metrics: noMetrics{}, Configuration: &podsecurityconfig.PodSecurityConfiguration{
			Defaults: podsecurityconfig.PodSecurityDefaults{
				Enforce: level, EnforceVersion: version, Audit: level,
				AuditVersion: version, Warn: level, WarnVersion: version,
			},
		},
	}
	utilruntime.Must(plugin.CompleteConfiguration())
	return plugin
})

// CheckPodSecurity holds a Pod to the standard that its namespace's labels name, warns
// about a workload that would break it, and checks those labels. old is nil for a creation.
func (c *Chain) CheckPodSecurity(
	ctx context.Context, resource *catalog.Resource, subresource string, obj, old client.Object,
) (warnings []string, err error) {
	if _, namespace := obj.(*corev1.Namespace); !namespace &&
		!(podsecurity.DefaultPodSpecExtractor{}).HasPodSpec(resource.GroupResource()) || obj == nil {
		return nil, nil
	}
	cluster := storedPods{c.Store}
	if obj.GetNamespace() != "" {
		// A namespace always has the label of its name.
		if namespace, err := cluster.GetNamespace(ctx, obj.GetNamespace()); err != nil || len(namespace.Labels) < 2 {
			return nil, nil
		}
	}
	plugin := podSecurity()
	plugin.NamespaceGetter, plugin.PodLister = cluster, cluster
	attributes := &api.AttributesRecord{
		Name: obj.GetName(), Namespace: obj.GetNamespace(),
		Kind: resource.Kind, Resource: resource.GroupVersionResource(),
		Subresource: subresource, Operation: admissionv1.Create, Object: obj,
	}
	if old != nil {
		attributes.Operation, attributes.OldObject = admissionv1.Update, old
	}
	answer := plugin.Validate(ctx, attributes)
	if !answer.Allowed {
		err = &apierrors.StatusError{ErrStatus: *answer.Result}
	}
	return answer.Warnings, err
}

type storedPods struct{ store *store.Store }

func (s storedPods) GetNamespace(_ context.Context, name string) (*corev1.Namespace, error) {
	if record := s.store.Get(corev1.Resource("namespaces"), client.ObjectKey{Name: name}); record != nil {
		return record.Object.(*corev1.Namespace), nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource("namespaces"), name)
}

func (s storedPods) ListPods(_ context.Context, namespace string) ([]*corev1.Pod, error) {
	return stored[*corev1.Pod](s.store, corev1.Resource("pods"), namespace), nil
}

type noMetrics struct{}

func (noMetrics) RecordEvaluation(metrics.Decision, api.LevelVersion, metrics.Mode, api.Attributes) {}
func (noMetrics) RecordExemption(api.Attributes)                                                    {}
func (noMetrics) RecordError(bool, api.Attributes)                                                  {}
