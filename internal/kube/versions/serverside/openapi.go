package serverside

import (
	"strings"

	"k8s.io/kube-openapi/pkg/util"
)

// ModelName returns the name of an API type in OpenAPI, such as io.k8s.api.core.v1.Pod.
// With the libraries of 0.34, a type's canonical name is still its Go path.
func ModelName(value any) string {
	name := util.GetCanonicalTypeName(value)
	if strings.Contains(name, "/") {
		return util.ToRESTFriendlyName(name)
	}
	return name
}
