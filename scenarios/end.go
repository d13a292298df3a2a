package scenarios

import (
	gomegatypes "github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An End is a state in which a controller may rightly stop after a fault, such as one that
// needs a person to look. A run that rests in it passes, and is not compared with the runs without faults.
type End struct{ expectation Step }

// StopsWith is the end in which the live object that obj names matches, as [Expect] would match it.
func StopsWith(obj runtime.Object, matcher gomegatypes.GomegaMatcher, opts ...client.ListOption) End {
	return End{Expect(obj, matcher, opts...)}
}
