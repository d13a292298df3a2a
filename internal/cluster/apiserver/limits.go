package apiserver

import (
	"bytes"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/admit"
)

// The limits of a real server with a default etcd.
const (
	maxBodySize     = admit.MaxRequest
	maxObjectSize   = 3 << 19
	tooLargeToStore = "etcdserver: request is too large"
)

// maxDepth is far above the 40 levels of a large CRD. A real server allows
// 10,000, at which patching and field management take minutes.
const maxDepth = 200

var (
	errBodyTooLarge = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBodySize))
	errTooDeep      = apierrors.NewBadRequest(
		fmt.Sprintf("the body is nested deeper than the in-memory cluster's limit of %d levels", maxDepth))
)

// checkDepth refuses JSON that is nested too deeply. It leaves other faults to the decoder.
func checkDepth(data []byte) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= maxDepth {
		return nil
	}
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}
