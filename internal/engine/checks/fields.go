package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// flattened is an object's comparable fields, and all that they depend on.
type flattened struct {
	of     client.Object
	tended bool
	// rewrites holds each string of the object, before and after.
	rewrites [][2]string
	fields   leaves.Map
}

// comparable returns the fields of an object that must not depend on how it got there.
// Most objects are the same at one rest as at the last, and then so is the map.
func (l *ledger) comparable(it *objectHistory) leaves.Map {
	if standInState.forgives(it.builtin()) || it.birth == nil && it.latest == it.first {
		return nil
	}
	f := &it.flattened
	if f.of != it.latest || f.tended != it.tended ||
		slices.ContainsFunc(f.rewrites, func(r [2]string) bool { return l.rewrite(r[0]) != r[1] }) {
		*f = flattened{of: it.latest, tended: it.tended, rewrites: f.rewrites[:0]}
		f.fields = flatten(it, func(s string) string {
			rewritten := l.rewrite(s)
			f.rewrites = append(f.rewrites, [2]string{s, rewritten})
			return rewritten
		})
	}
	return f.fields
}

func flatten(it *objectHistory, rewrite func(string) string) leaves.Map {
	fields := leaves.Of(it.latest, rewrite)
	// Of what was there before the run, such as a CRD of a megabyte, only the changes are compared.
	if it.birth == nil {
		changes := leaves.Diff(leaves.Of(it.first, rewrite), fields)
		clear(fields)
		for _, d := range changes {
			fields[d.Path] = cmp.Or(d.Got, "(removed)")
		}
	}
	for path, value := range fields {
		last := strings.TrimSuffix(path, "]")
		switch {
		case standInState.forgives(it.tended &&
			(leaves.Under(path, "status") || strings.HasPrefix(path, "metadata.annotations[deployment.kubernetes.io/"))):
			delete(fields, path)
		case ownGeneration.MatchString(path):
			if fields[path] = behind; value == strconv.FormatInt(it.latest.GetGeneration(), 10) {
				fields[path] = current
			}
		case generationCount.forgives(strings.HasSuffix(last, "Generation") || strings.HasSuffix(last, "generation")):
			delete(fields, path)
		}
	}
	return fields
}

// ownGeneration matches the fields that say which generation of their own object they are about.
// Those are compared as one of two words.
var ownGeneration = regexp.MustCompile(`^status(\.conditions\[[^\]]+\])?\.observedGeneration$`)

const current, behind = "(the object's generation)", "(an earlier generation)"

// remarks matches what only tells a reader more: the texts and times of a status.
var remarks = regexp.MustCompile(`^status\b.*(\.message|\.reason|Message|Time)$`)

// inCondition matches a field of a condition, and gives the path of the list, the condition's type and the field.
var inCondition = regexp.MustCompile(`^(status\b.*onditions)\[([^\]]+)\]\.(\w+)$`)

// cosmetic reports whether a difference changes nothing that a controller or a wait would act on: a text of the status,
// a detail of a condition, an annotation that was left over, or a condition outside status.conditions
// that is False or absent.
func cosmetic(d leaves.Difference) bool {
	if parts := inCondition.FindStringSubmatch(d.Path); parts != nil {
		switch parts[3] {
		case "status":
			return parts[1] != "status.conditions" && d.Want+d.Got == `"False"`
		case "observedGeneration":
			return d.Want == "" || d.Got == ""
		}
		return true
	}
	return remarks.MatchString(d.Path) && d.Want != "" && d.Got != "" ||
		leaves.Under(d.Path, "metadata.annotations") && d.Want == ""
}

// describeDiffs completes a sentence about an object with what is wrong in its fields, and puts the
// telling differences first.
func describeDiffs(diffs []leaves.Difference) (predicate string, onlyCosmetic bool) {
	slices.SortStableFunc(diffs, func(a, b leaves.Difference) int { return order.FalseFirst(cosmetic(a), cosmetic(b)) })
	onlyCosmetic = cosmetic(diffs[0])
	var parts []string
	extra, missing := true, true
	for _, d := range diffs {
		if cosmetic(d) && !onlyCosmetic {
			break
		}
		extra, missing = extra && d.Want == "", missing && d.Got == ""
		if part := leaves.Head(d.Path); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if len(parts) > 3 {
		parts = append(parts[:2], fmt.Sprint(len(parts)-2, " more fields"))
	}
	fields := strings.Join(parts, " and ")
	switch {
	case extra:
		return "is left with " + fields + ", which it lacks without faults", onlyCosmetic
	case missing:
		return "is left without " + fields, onlyCosmetic
	}
	return "is left with the wrong " + fields, onlyCosmetic
}
