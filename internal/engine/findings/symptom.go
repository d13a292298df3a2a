package findings

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// A Symptom is what went wrong.
type Symptom struct {
	Check trace.Check `json:"check" yaml:"check"`
	Harm  trace.Harm  `json:"harm" yaml:"harm"`
	// Kind is that of the object that came to harm, and Fields the parts of it that did.
	Kind   string   `json:"kind,omitempty" yaml:"kind,omitempty"`
	Fields []string `json:"fields,omitempty" yaml:"fields,omitempty"`
	// In is the user's function that did the harm, if an action of the controller did.
	In string `json:"in,omitempty" yaml:"in,omitempty"`
	// Helpers are the shared helpers through which In acted. One that had a single caller was once In itself.
	Helpers []string `json:"helpers,omitempty" yaml:"-"`
}

// SymptomOf describes a violation.
func SymptomOf(v trace.Violation) Symptom {
	s := Symptom{Check: v.Check, Harm: v.Harm, Kind: v.Key.Kind}
	if functions := v.Culprit.Functions(); len(functions) > 0 {
		s.In, s.Helpers = functions[0], functions[1:]
	}
	if v.Rule != "" {
		s.Fields = []string{v.Rule}
		return s
	}
	for _, d := range v.Diffs {
		if field := coarse(d.Path); field != "" && !slices.Contains(s.Fields, field) {
			s.Fields = append(s.Fields, field)
		}
	}
	return s
}

// coarse cuts a path down to the part that is the same whenever one cause shows. The keys of outside state often vary.
func coarse(path string) string {
	if leaves.Under(path, "state") {
		return "state"
	}
	return leaves.Head(path)
}

// Like reports whether two symptoms are the same. One cause may show in more fields in one run than in another.
func (s Symptom) Like(o Symptom) bool {
	return s.Check == o.Check && s.Harm == o.Harm && s.Kind == o.Kind &&
		(s.In == o.In || slices.Contains(s.Helpers, o.In) || slices.Contains(o.Helpers, s.In)) &&
		(len(s.Fields)+len(o.Fields) == 0 || overlap(s.Fields, o.Fields))
}

func overlap[E comparable](a, b []E) bool {
	return slices.ContainsFunc(a, func(e E) bool { return slices.Contains(b, e) })
}

func union[E comparable](a, b []E) []E {
	for _, e := range b {
		if !slices.Contains(a, e) {
			a = append(slices.Clip(a), e)
		}
	}
	return a
}
