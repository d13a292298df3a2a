package checks

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// A Waiver accepts what one check reports about some objects or fields. Package scenarios documents its fields.
type Waiver struct {
	Check, Kind, Name string
	Fields            []string
	Reason            string
}

// waivable lists the checks that a waiver can name.
var waivable = slices.DeleteFunc(slices.Clone(trace.Checks), func(c trace.Check) bool {
	return c == trace.Invariant || c == trace.Expect || c == trace.NoPanic
})

// Validate says what is wrong with a waiver.
func Validate(w Waiver) error {
	if !slices.Contains(waivable, trace.Check(w.Check)) {
		return fmt.Errorf("%q is not a check that can be waived; those are %v", w.Check, waivable)
	}
	if _, err := path.Match(w.Name, ""); err != nil {
		return fmt.Errorf("name %q: %w", w.Name, err)
	}
	if w.Reason == "" {
		return errors.New("it gives no Reason")
	}
	return nil
}

// Waived reports whether any waiver accepts a check's finding about a path of an object.
func Waived(waivers []Waiver, check trace.Check, key trace.Key, field string) bool {
	return slices.ContainsFunc(waivers, func(w Waiver) bool {
		named, _ := path.Match(w.Name, key.Name)
		return w.Check == string(check) && (w.Kind == "" || w.Kind == key.Kind) && (w.Name == "" || named) &&
			(len(w.Fields) == 0 ||
				slices.ContainsFunc(w.Fields, func(prefix string) bool { return leaves.Under(field, prefix) }))
	})
}

// Waive drops the violations and differences that the waivers accept.
func Waive(found []trace.Violation, waivers []Waiver) []trace.Violation {
	var kept []trace.Violation
	for _, v := range found {
		if !v.Fatal {
			had := len(v.Diffs)
			v.Diffs = slices.DeleteFunc(slices.Clone(v.Diffs), func(d leaves.Difference) bool {
				return Waived(waivers, v.Check, v.Key, d.Path)
			})
			if had > 0 && len(v.Diffs) == 0 || Waived(waivers, v.Check, v.Key, "") {
				continue
			}
		}
		kept = append(kept, v)
	}
	return kept
}

// Suggest returns the narrowest waiver that would accept v in any run, and false if none can.
func Suggest(v trace.Violation, names Names) (Waiver, bool) {
	w := Waiver{Check: string(v.Check), Kind: v.Key.Kind}
	if names.Stable(v.Key.Name) {
		w.Name = v.Key.Name
	}
	for _, d := range v.Diffs {
		if d.Path == "" {
			w.Fields = nil
			break
		}
		field := d.Path
		// A condition that one side lacks is named once.
		if item := leaves.Parent(field); strings.HasSuffix(item, "]") &&
			slices.ContainsFunc(v.Diffs, func(d leaves.Difference) bool {
				return d.Path == item+".type" && (d.Want == "" || d.Got == "")
			}) {
			field = item
		}
		if !slices.Contains(w.Fields, field) {
			w.Fields = append(w.Fields, field)
		}
	}
	return w, !v.Fatal && slices.Contains(waivable, v.Check)
}
