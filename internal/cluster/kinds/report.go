package kinds

import (
	"slices"
	"strconv"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

var (
	metadataPath = field.NewPath("metadata")
	specPath     = field.NewPath("spec")
	statusPath   = field.NewPath("status")
	selectorPath = specPath.Child("selector")
	templatePath = specPath.Child("template")
)

// A report collects what is wrong with an object. The paths and the wording
// are the real server's, because controllers and their tests match on them.
type report struct{ errs field.ErrorList }

// checking adapts the validation of one kind to any object.
func checking[T runtime.Object](f func(*report, T)) func(runtime.Object) field.ErrorList {
	return func(obj runtime.Object) field.ErrorList {
		var r report
		f(&r, obj.(T))
		return r.errs
	}
}

// comparing adapts the validation of a change of one kind to any objects.
func comparing[T runtime.Object](f func(r *report, obj, old T)) func(obj, old runtime.Object) field.ErrorList {
	return func(obj, old runtime.Object) field.ErrorList {
		var r report
		f(&r, obj.(T), old.(T))
		return r.errs
	}
}

func (r *report) add(errs ...*field.Error) { r.errs = append(r.errs, errs...) }

func (r *report) required(at *field.Path, detail string) { r.add(field.Required(at, detail)) }

func (r *report) forbidden(at *field.Path, detail string) { r.add(field.Forbidden(at, detail)) }

// invalid adds one error for each detail, and so none if there are none.
func (r *report) invalid(at *field.Path, value any, details ...string) {
	for _, detail := range details {
		r.add(field.Invalid(at, value, detail))
	}
}

// present reports whether value is set, and complains if not.
func (r *report) present(at *field.Path, value string) bool {
	if value == "" {
		r.required(at, "")
	}
	return value != ""
}

// format checks a value with one of the predicates of package validation.
func (r *report) format(at *field.Path, value string, rule func(string) []string) {
	if details := rule(value); len(details) > 0 {
		r.invalid(at, value, details...)
	}
}

// optional is format for a value that may be empty.
func (r *report) optional(at *field.Path, value string, rule func(string) []string) {
	if value != "" {
		r.format(at, value, rule)
	}
}

// formatIfSet is format for a value that may be absent.
func (r *report) formatIfSet(at *field.Path, value *string, rule func(string) []string) {
	if value != nil {
		r.format(at, *value, rule)
	}
}

// mandatory is format for a value that is required.
func (r *report) mandatory(at *field.Path, value string, rule func(string) []string) {
	if r.present(at, value) {
		r.format(at, value, rule)
	}
}

// dnsLabel spares the usual, valid names the cost of a regular expression.
func dnsLabel(s string) []string {
	plain := s != "" && len(s) <= validation.DNS1123LabelMaxLength && s[0] != '-' && s[len(s)-1] != '-'
	for i := 0; plain && i < len(s); i++ {
		plain = 'a' <= s[i] && s[i] <= 'z' || '0' <= s[i] && s[i] <= '9' || s[i] == '-'
	}
	if plain {
		return nil
	}
	return validation.IsDNS1123Label(s)
}

func dnsSubdomain(s string) []string { return validation.IsDNS1123Subdomain(s) }

func (r *report) port(at *field.Path, port int32) {
	if details := validation.IsValidPortNum(int(port)); len(details) > 0 {
		r.invalid(at, port, details...)
	}
}

func (r *report) portOrName(at *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		r.port(at, port.IntVal)
	} else {
		r.format(at, port.StrVal, validation.IsValidPortName)
	}
}

func (r *report) ip(at *field.Path, value string) {
	r.add(validation.IsValidIPForLegacyField(at, value, false, nil)...)
}

func (r *report) labels(at *field.Path, labels map[string]string) {
	r.add(metavalidation.ValidateLabels(labels, at)...)
}

func (r *report) selector(at *field.Path, selector *metav1.LabelSelector) {
	r.add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, at)...)
}

// amount checks a count or a percentage, and returns its number.
func (r *report) amount(at *field.Path, value *intstr.IntOrString) int {
	if value == nil {
		return 0
	}
	if value.Type == intstr.Int {
		nonNegative(r, at, &value.IntVal)
		return int(value.IntVal)
	}
	r.invalid(at, *value, validation.IsValidPercent(value.StrVal)...)
	n, _ := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%"))
	return n
}

// share is amount for a value that may not exceed the whole.
func (r *report) share(at *field.Path, value *intstr.IntOrString) int {
	n := r.amount(at, value)
	if n > 100 && value.Type == intstr.String && strings.HasSuffix(value.StrVal, "%") {
		r.invalid(at, *value, "must not be greater than 100%")
	}
	return n
}

func nonNegative[T int32 | int64](r *report, at *field.Path, value *T) {
	if value != nil && *value < 0 {
		r.add(apivalidation.ValidateNonnegativeField(int64(*value), at)...)
	}
}

func within[T int32 | int64](r *report, at *field.Path, value *T, low, high T) {
	if value != nil && (*value < low || *value > high) {
		r.invalid(at, *value, validation.InclusiveRangeError(int(low), int(high)))
	}
}

func oneOf[T ~string](r *report, at *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		r.add(field.NotSupported(at, value, allowed))
	}
}

func optionalOneOf[T ~string](r *report, at *field.Path, value *T, allowed ...T) {
	if value != nil {
		oneOf(r, at, *value, allowed...)
	}
}

func immutable[T any](r *report, at *field.Path, value, old T) {
	if !values.Same(value, old) {
		r.invalid(at, value, apivalidation.FieldImmutableErrorMsg)
	}
}

// seen is a set that tells whether it already held a value.
type seen[T comparable] map[T]bool

func (s seen[T]) again(value T) bool {
	held := s[value]
	s[value] = true
	return held
}

func unique[T comparable](r *report, at *field.Path, value T, earlier seen[T]) {
	if earlier.again(value) {
		r.add(field.Duplicate(at, value))
	}
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
