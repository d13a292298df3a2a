package kinds

import (
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Rules describe one kind. Every field may be zero.
//
// The functions may change obj, and may leave it sharing memory with old,
// which they never change.
type Rules struct {
	// Default fills in unset fields. It runs on every write, straight after
	// decoding or patching, and may run more than once.
	Default func(obj runtime.Object)
	// Admit does what the built-in mutating admission plugins do to a new
	// object. It runs on create, after field management and before webhooks.
	Admit func(obj runtime.Object)

	// PrepareCreate resets what a client may not set on a new object.
	PrepareCreate func(obj runtime.Object)
	// PrepareUpdate restores what a write to the main resource may not change,
	// and raises the generation, which the caller has set to that of old.
	PrepareUpdate func(obj, old runtime.Object)
	// PrepareStatus restores what a write to the status may not change.
	PrepareStatus func(obj, old runtime.Object)

	// ValidateName checks the name. Nil stands for a DNS subdomain.
	ValidateName apivalidation.ValidateNameFunc
	// Validate checks all but the metadata, on create and on update.
	Validate func(obj runtime.Object) field.ErrorList
	// ValidateUpdate adds the checks that compare obj with old.
	ValidateUpdate func(obj, old runtime.Object) field.ErrorList
	// ValidateStatus checks a write to the status, in place of the two above.
	ValidateStatus func(obj, old runtime.Object) field.ErrorList

	// Fields returns the selectable fields beyond name and namespace. It
	// returns the same keys for every object, including an empty one.
	Fields func(obj runtime.Object) fields.Set

	// CreateOnUpdate lets an update create a missing object.
	CreateOnUpdate bool
	// RequireVersion refuses an update that has no resourceVersion.
	RequireVersion bool
	// ReturnDeleted answers a delete with the object and not with a Status.
	ReturnDeleted bool
	// OrphanByDefault orphans dependents when a delete names no policy.
	OrphanByDefault bool

	// GracePeriod reports whether obj is deleted gracefully, and if so sets
	// opts.GracePeriodSeconds.
	GracePeriod func(obj runtime.Object, opts *metav1.DeleteOptions) bool
}

// For returns the rules of a built-in kind. A kind without a table of its own
// gets the conventions that most kinds follow.
func For(kind schema.GroupVersionKind) Rules {
	if rules, ok := tables[kind]; ok {
		return rules
	}
	return conventional()
}

var tables = map[schema.GroupVersionKind]Rules{}
