package syncer

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Change is one field that differs. Old and New are JSON, empty where the field
// is absent, and "(redacted)" for the payload and annotations of a Secret or
// ConfigMap, and for last-applied annotations.
type Change struct {
	Path     string
	Old, New string
}

// Diff lists changes in the order of their paths.
type Diff []Change

// String returns one line for each change.
func (d Diff) String() string {
	lines := make([]string, len(d))
	for i, c := range d {
		lines[i] = c.Path + ": " + cmp.Or(c.Old, "(absent)") + " -> " + cmp.Or(c.New, "(absent)")
	}
	return strings.Join(lines, "\n")
}

type differ struct {
	kind schema.GroupKind
	diff Diff
}

func compare(kind schema.GroupKind, before, after map[string]any) Diff {
	d := differ{kind: kind}
	d.maps(nil, before, after)
	return d.diff
}

func (d *differ) maps(path []string, before, after map[string]any) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		d.values(append(path, key), before[key], after[key])
	}
}

// values descends to single values, so that each is redacted by its own path.
func (d *differ) values(path []string, before, after any) {
	if reflect.DeepEqual(before, after) {
		return
	}
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case (wasMap || before == nil) && (isMap || after == nil) && len(oldMap)+len(newMap) > 0:
		d.maps(path, oldMap, newMap)
	case wasList && isList && len(oldList) == len(newList):
		for i := range oldList {
			d.values(append(path, strconv.Itoa(i)), oldList[i], newList[i])
		}
	default:
		d.diff = append(d.diff, Change{strings.Join(path, "."), d.show(path, before), d.show(path, after)})
	}
}

func (d *differ) show(path []string, value any) string {
	switch {
	case value == nil:
		return ""
	case (d.kind == object.Secret || d.kind == object.ConfigMap) && redact.Sensitive(path...),
		path[0] == "metadata" && strings.Contains(path[len(path)-1], "last-applied"):
		return "(redacted)"
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
