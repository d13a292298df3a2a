package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// waivers returns the waivers that together would accept the run, or none if no set would.
func (f *Failure) waivers() []string {
	var all []string
	for _, v := range f.Violations {
		w, ok := checks.Suggest(v, f.Names)
		if !ok {
			return nil
		}
		if text := f.waiver(w); !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

func (f *Failure) waiver(w checks.Waiver) string {
	var parts []string
	add := func(name, value string) {
		if f.YAML {
			name = strings.ToLower(name)
		}
		parts = append(parts, name+": "+value)
	}
	for _, field := range [][2]string{{"Check", w.Check}, {"Kind", w.Kind}, {"Name", w.Name}} {
		if field[1] != "" {
			add(field[0], fmt.Sprintf("%q", strings.ReplaceAll(f.hide(field[1]), redact.Hidden, "*")))
		}
	}
	if len(w.Fields) > 0 {
		quoted := make([]string, len(w.Fields))
		for i, path := range w.Fields {
			quoted[i] = fmt.Sprintf("%q", f.hide(path))
		}
		if list := strings.Join(quoted, ", "); f.YAML {
			add("Fields", "["+list+"]")
		} else {
			add("Fields", "[]string{"+list+"}")
		}
	}
	add("Reason", `"…"`)
	if f.YAML {
		return "- {" + strings.Join(parts, ", ") + "}"
	}
	return "{" + strings.Join(parts, ", ") + "},"
}
