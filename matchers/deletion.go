package matchers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// BeGone matches an object that no longer exists; a namesake with another UID
// does not count. With In it takes the object, and looks for it. Without, it
// takes the error of a get, as komega.Get gives it. Only NotFound means gone:
// any other error fails the assertion, negated or not.
func BeGone() *ClusterMatcher {
	return newClusterMatcher("BeGone", fixed("be gone"), func(r *reader) func(any) (verdict, error) {
		lookUp := onObject(func(obj object) (bool, string, error) {
			stored, err := r.live(obj)
			if stored == nil {
				return true, "it does not exist", err
			}
			return false, deletionState(stored), nil
		})
		return func(actual any) (verdict, error) {
			err, isError := actual.(error)
			switch {
			case !isError && (actual != nil || r.client != nil):
				return lookUp(actual)
			case err == nil:
				return verdict{false, "the object", "it was read without error"}, nil
			case !isNil(err) && apierrors.IsNotFound(err):
				return verdict{true, "the object", describeError(err)}, nil
			}
			return verdict{}, fmt.Errorf("only NotFound means gone, and %s", describeError(err))
		}
	})
}

// BeTerminating matches an object that has been deleted and is still there.
func BeTerminating() *ClusterMatcher {
	deleted := func(obj object) bool { return obj.GetDeletionTimestamp() != nil }
	return newObjectMatcher("BeTerminating", "be terminating", deleted, func(obj object) (bool, string, error) {
		return deleted(obj), deletionState(obj), nil
	})
}

// HaveFinalizer matches an object with the given finalizer.
func HaveFinalizer(finalizer string) *ClusterMatcher {
	hasAny := func(obj object) bool { return len(obj.GetFinalizers()) > 0 }
	return newObjectMatcher("HaveFinalizer", "have the finalizer "+finalizer,
		hasAny, func(obj object) (bool, string, error) {
			seen := "it has no finalizers"
			if hasAny(obj) {
				seen = "its finalizers are " + strings.Join(obj.GetFinalizers(), ", ")
			}
			return slices.Contains(obj.GetFinalizers(), finalizer), seen, nil
		})
}

func deletionState(obj metav1.Object) string {
	return "it is " + cmp.Or(terminating(ownership.Object{Object: obj}), "there, and has not been deleted")
}
