// Package leaves flattens objects into their leaf fields, so that states can be
// compared, masked and reported path by path.
//
// A path reads as spec.template.spec.containers[0].image. Conditions are indexed
// by type, keys that are not plain words go in brackets, and lists whose order
// means nothing are sorted. Empty maps and lists have no leaves.
package leaves

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Map holds an object's values by path. Strings are quoted.
type Map map[string]string

// bookkeeping is the metadata that identifies an object or records its history.
var bookkeeping = []string{
	"name", "generateName", "namespace", "uid", "resourceVersion", "generation",
	"creationTimestamp", "deletionGracePeriodSeconds", "managedFields",
}

// Of flattens obj, leaving out its identity and bookkeeping. A nil object has no leaves.
// If rewrite is not nil, every key and string passes through it.
func Of(obj client.Object, rewrite func(string) string) Map {
	if obj == nil {
		return nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return Map{"unreadable": strconv.Quote(err.Error())}
	}
	if rewrite == nil {
		rewrite = func(s string) string { return s }
	}
	w := walker{out: make(Map, 32), rewrite: rewrite}
	for key, value := range content {
		switch fields, _ := value.(map[string]any); key {
		case "apiVersion", "kind":
		case "metadata":
			for name, value := range fields {
				if !slices.Contains(bookkeeping, name) {
					w.walk("metadata."+name, value)
				}
			}
		default:
			w.walk(key, value)
		}
	}
	return w.out
}

type walker struct {
	out     Map
	rewrite func(string) string
}

func (w walker) walk(path string, value any) {
	switch v := value.(type) {
	case nil:
	case string:
		w.out[path] = strconv.Quote(w.rewrite(v))
	case int64:
		w.out[path] = strconv.FormatInt(v, 10)
	case map[string]any:
		for key, item := range v {
			w.walk(Join(path, w.rewrite(key)), item)
		}
	case []any:
		w.walkList(path, v)
	default:
		w.out[path] = fmt.Sprint(v)
	}
}

func (w walker) walkList(path string, items []any) {
	if types, ok := conditionTypes(path, items); ok {
		for i, item := range items {
			w.walk(path+"["+types[i]+"]", item)
		}
		return
	}
	if len(items) > 1 && (Under(path, "status") || Under(path, "metadata")) {
		items = slices.SortedStableFunc(slices.Values(items), func(a, b any) int {
			return cmp.Compare(w.rank(a), w.rank(b))
		})
	}
	for i, item := range items {
		w.walk(path+"["+strconv.Itoa(i)+"]", item)
	}
}

// rank orders the items of an unordered list: by name where they have one, as it is
// steadier than the rest of their content.
func (w walker) rank(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	content := walker{out: Map{}, rewrite: w.rewrite}
	content.walk("", item)
	maps.DeleteFunc(content.out, func(_, value string) bool { return IsTime(value) })
	return w.rewrite(name) + fmt.Sprint(content.out)
}

func conditionTypes(path string, items []any) ([]string, bool) {
	if !strings.HasSuffix(path, "onditions") {
		return nil, false
	}
	types := make([]string, len(items))
	for i, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["type"].(string)
		if name == "" || slices.Contains(types, name) {
			return nil, false
		}
		types[i] = name
	}
	return types, true
}

// Join returns the path of a key within the map at path.
func Join(path, key string) string {
	if key == "" || strings.ContainsAny(key, "./[] <*") {
		return path + "[" + key + "]"
	}
	return path + "." + key
}

// Under reports whether path is prefix or lies within it.
func Under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Parent returns the path of the map or list that holds path.
func Parent(path string) string {
	separator := "."
	if strings.HasSuffix(path, "]") {
		separator = "["
	}
	return path[:max(strings.LastIndex(path, separator), 0)]
}

// IsTime reports whether a leaf's value is a timestamp.
func IsTime(value string) bool {
	if len(value) < len(`"2006-01-02T15:04:05Z"`) || value[5] != '-' {
		return false
	}
	_, err := time.Parse(time.RFC3339, value[1:len(value)-1])
	return err == nil
}

// Diff lists the leaves that differ, in order of path. An absent leaf has the value "".
func Diff(want, got Map) []Difference {
	var diffs []Difference
	for path, value := range want {
		if got[path] != value {
			diffs = append(diffs, Difference{Path: path, Want: value, Got: got[path]})
		}
	}
	for path, value := range got {
		if _, ok := want[path]; !ok {
			diffs = append(diffs, Difference{Path: path, Got: value})
		}
	}
	slices.SortFunc(diffs, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return diffs
}

// A Difference is one leaf in which two states differ. Path is empty where it concerns the whole object.
type Difference struct {
	Path      string
	Want, Got string
}

// IsText reports whether a leaf's value is a string.
func IsText(value string) bool { return strings.HasPrefix(value, `"`) }

var timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?`)

// HasTime reports whether a value has a timestamp anywhere in it.
func HasTime(value string) bool { return timestamps.MatchString(value) }

// OnlyStamps reports whether the values differ in their timestamps alone, outside the spec.
// A stamp in a spec, such as a Pod template's, sets things in motion.
func (d Difference) OnlyStamps() bool {
	return !Under(d.Path, "spec") && d.Got != "" &&
		timestamps.ReplaceAllString(d.Want, "") == timestamps.ReplaceAllString(d.Got, "")
}

var head = regexp.MustCompile(
	`^(metadata\.\w+(\.[^.\[]+|\[\D[^\]<]*\])?|\w+(\.[^.\[]+(\[[A-Z][^\]<]*\])?|\[\D[^\]<]*\])?)`)

// Head cuts a path down to two levels, with the type of a condition or the key of a label, and
// without positions in lists.
func Head(path string) string { return head.FindString(path) }
