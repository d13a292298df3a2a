package kinds

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func workloadWarnings[T metav1.Object](podSpec func(T) *corev1.PodSpec) func(runtime.Object) []string {
	return func(obj runtime.Object) []string {
		workload := obj.(T)
		return append(hostnameWarning(workload.GetName(), "Pod names and hostnames"),
			podWarnings(templatePath.Child("spec"), podSpec(workload))...)
	}
}

func hostnameWarning(name, use string) []string {
	problems := dnsLabel(name)
	if problems == nil {
		return nil
	}
	return []string{
		fmt.Sprintf(
			"metadata.name: this is used in %s, which can result in surprising behavior; a DNS label is recommended: %v", use, problems),
	}
}

func podWarnings(at *field.Path, spec *corev1.PodSpec) (warnings []string) {
	for i, c := range each(spec.Containers) {
		names := seen[string]{}
		for j, env := range each(c.Env) {
			if names.again(env.Name) {
				warnings = append(warnings,
					fmt.Sprintf("%s: hides previous definition of %q, which may be dropped when using apply",
						at.Child("containers").Index(i).Child("env").Index(j), env.Name))
			}
		}
	}
	return warnings
}
