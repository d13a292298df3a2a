package serverside

import (
	"reflect"

	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// PodSecurityEvaluator returns the Pod Security Standards of Kubernetes 1.34. The library is told
// which version to emulate from 0.35 on.
func PodSecurityEvaluator() (policy.Evaluator, error) {
	build := reflect.ValueOf(policy.NewEvaluator)
	args := []reflect.Value{reflect.ValueOf(policy.DefaultChecks()), reflect.ValueOf(new(api.MajorMinorVersion(1, 34)))}
	results := build.Call(args[:build.Type().NumIn()])
	if err, failed := results[1].Interface().(error); failed {
		return nil, err
	}
	return results[0].Interface().(policy.Evaluator), nil
}
