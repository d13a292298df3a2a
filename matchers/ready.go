package matchers

import (
	"errors"
	"fmt"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// BeReady matches an object that kstatus, the convention of Flux, Helm and kpt,
// calls Current: a workload that has rolled out, or a custom resource whose
// status is about its present generation and is not Ready=False, Reconciling or
// Stalled. Unlike in kstatus, a custom resource whose status is still empty is not ready.
func BeReady() *ClusterMatcher {
	return newObjectMatcher("BeReady", "be ready", object.hasStatus, func(obj object) (bool, string, error) {
		if obj.metadataOnly() {
			return false, "", errMetadataOnly
		} else if obj.kind == "" {
			return false, "", errors.New("it has no kind")
		}
		u, err := obj.content()
		if err != nil {
			return false, "", err
		}
		custom := obj.group == nil || !inject.IsBuiltinGroup(*obj.group)
		if custom && isBlank(u.Object["status"]) {
			return false, "it has no status yet", nil
		} else if obj.group == nil {
			u.SetAPIVersion("unknown.invalid/v1") // a custom Service is not the core one
		}
		result, err := kstatus.Compute(u)
		if err != nil {
			return false, "", err
		}
		return result.Status == kstatus.CurrentStatus, fmt.Sprintf("it is %s: %s", result.Status, result.Message), nil
	})
}

// isBlank reports whether a JSON value holds nothing but what Go's zero values give.
func isBlank(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			if !isBlank(field) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return value == nil || value == "" || value == false || value == int64(0)
}
