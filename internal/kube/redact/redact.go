// Package redact keeps the values of Secrets, and control characters, out of what Seatrial prints,
// and the values of any object out of the keeper's errors.
//
// A value is hidden whole and with no digest, which for a short password would
// give it away. Compare values first, and hide them only to show them.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Hidden stands in for a value.
const Hidden = "<redacted>"

// IsSecret reports whether kind is the core Secret.
func IsSecret(kind schema.GroupKind) bool { return kind == schema.GroupKind{Kind: "Secret"} }

// Sensitive reports whether the field of a Secret at path is, or lies within, a
// secret value. Annotations count, since tools copy whole objects into them.
func Sensitive(path ...string) bool {
	return len(path) > 0 && isPayload(path[0]) || len(path) > 1 && path[0] == "metadata" && path[1] == "annotations"
}

// isPayload reports whether a top-level field holds the content of a Secret or a ConfigMap.
func isPayload(field string) bool {
	return field == "data" || field == "stringData" || field == "binaryData"
}

// Content returns the unstructured content of an object of the given kind, fit
// to print. A Secret keeps its keys and loses its values. The argument is not
// modified, and shares memory with the result.
func Content(kind schema.GroupKind, content map[string]any) map[string]any {
	if !IsSecret(kind) {
		return content
	}
	return hide(content, nil).(map[string]any)
}

func hide(value any, path []string) any {
	fields, isMap := value.(map[string]any)
	if !isMap {
		if Sensitive(path...) {
			return Hidden
		}
		return value
	}
	fields = maps.Clone(fields)
	for key, child := range fields {
		fields[key] = hide(child, append(path[:len(path):len(path)], key))
	}
	return fields
}

// minLength is the length below which a value is not looked for in text, where
// hiding every "1" or "yes" would garble the text and point at the value.
const minLength = 4

// Values remembers the values of Secrets, to find them again in text that came
// from elsewhere: errors, logs, or other objects. The zero value is ready for
// use. It is not safe for concurrent use.
type Values struct {
	known    map[string]struct{}
	replacer *strings.Replacer
}

// Add remembers the values of obj, if it is a typed or unstructured Secret.
func (v *Values) Add(obj runtime.Object) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		if obj == nil {
			return
		}
		for _, value := range obj.Data {
			v.add(string(value))
		}
		for _, value := range obj.StringData {
			v.add(value)
		}
		v.add(obj.Annotations[corev1.LastAppliedConfigAnnotation])
	case runtime.Unstructured:
		var secret corev1.Secret
		if IsSecret(obj.GetObjectKind().GroupVersionKind().GroupKind()) {
			// Take what is well formed.
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.UnstructuredContent(), &secret)
			v.Add(&secret)
		}
	}
}

// AddText remembers one value.
func (v *Values) AddText(value string) { v.add(value) }

func (v *Values) add(value string) {
	if _, seen := v.known[value]; seen || len(strings.TrimSpace(value)) < minLength {
		return
	}
	inJSON, _ := json.Marshal(value) // a string always marshals
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	numbers := inner(fmt.Sprintf("%d", []byte(value))) // as a logger prints a byte slice
	v.remember(
		value, strings.TrimSpace(value),
		inner(strconv.Quote(value)), inner(string(inJSON)), inner(strconv.Quote(inner(string(inJSON)))),
		base64.StdEncoding.EncodeToString([]byte(value)), hex.EncodeToString([]byte(value)),
		numbers, strings.ReplaceAll(numbers, " ", ","), strings.ReplaceAll(numbers, " ", ", "),
		inner(strings.TrimPrefix(fmt.Sprintf("%#v", []byte(value)), "[]byte")),
	)
}

func (v *Values) remember(forms ...string) {
	if v.known == nil {
		v.known = map[string]struct{}{}
	}
	for _, form := range forms {
		v.known[form] = struct{}{}
	}
	v.replacer = nil
}

// Text hides each remembered value in text, whether plain, quoted, in base64, in hex or as numbers.
func (v *Values) Text(text string) string {
	if len(v.known) == 0 {
		return text
	}
	if v.replacer == nil {
		longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
		var pairs []string
		for _, value := range slices.SortedFunc(maps.Keys(v.known), longestFirst) {
			pairs = append(pairs, value, Hidden)
		}
		v.replacer = strings.NewReplacer(pairs...)
	}
	return v.replacer.Replace(text)
}
