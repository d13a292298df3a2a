package findings

import (
	"cmp"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// An Occurrence is one cause, as one run shows it.
type Occurrence struct {
	Symptom Symptom
	// Also holds the further symptoms that came with it.
	Also                  []Symptom `json:",omitempty"`
	Provocations, Aliases []Provocation
	Advice, Recovers      bool
}

// Split divides the violations of a run by their causes, and keeps their order. What breaks after a fault has
// that fault for its one cause. Without a fault each kind of object has its own, as has each piece of advice.
func Split(run *trace.Run, violations []trace.Violation) [][]trace.Violation {
	var causes [][]trace.Violation
	for _, v := range violations {
		provocations, _ := Provoked(run, v)
		i := slices.IndexFunc(causes, func(cause []trace.Violation) bool {
			first := cause[0]
			switch {
			case first.Advice && first.Check != v.Check, v.Check == trace.Idempotent && first.Entries != v.Entries:
				return false
			case first.Fatal || provocations[0] != NoFault:
				return true
			}
			return first.Key.Kind == v.Key.Kind && first.Advice == v.Advice
		})
		if i < 0 {
			i, causes = len(causes), append(causes, nil)
		}
		causes[i] = append(causes[i], v)
	}
	return causes
}

// Of describes one of the causes that [Split] returns.
func Of(run *trace.Run, cause []trace.Violation) Occurrence {
	o := Occurrence{Symptom: SymptomOf(cause[0]), Advice: cause[0].Advice, Recovers: cause[0].Recovers}
	o.Provocations, o.Aliases = Provoked(run, cause[0])
	for _, v := range cause[1:] {
		if s := SymptomOf(v); !s.Like(o.Symptom) && !slices.ContainsFunc(o.Also, s.Like) {
			o.Also = append(o.Also, s)
		}
	}
	return o
}

// A Cause is a symptom, and all that has been seen to provoke it.
type Cause struct {
	Symptom `yaml:",inline"`
	After   []Provocation `json:"after" yaml:"after"`
}

// Explains reports whether o has the cause's symptom, after one of its provocations.
func (c Cause) Explains(o Occurrence) bool {
	return c.Like(o.Symptom) && (overlap(c.After, o.Provocations) || overlap(c.After, o.Aliases))
}

// A Finding is one defect, with all the ways in which it has shown.
type Finding struct {
	// Causes has an entry for each symptom that led some run's list. The first is the one to report.
	Causes []Cause
	// Also holds the symptoms that came with those.
	Also             []Symptom `json:",omitempty"`
	Advice, Recovers bool
}

// New returns the finding that o is the first occurrence of.
func New(o Occurrence) Finding {
	return Finding{Causes: []Cause{{o.Symptom, o.Provocations}}, Also: o.Also, Advice: o.Advice, Recovers: o.Recovers}
}

// Explains reports whether o tells nothing new, so that it need not be shrunk.
func (f *Finding) Explains(o Occurrence) bool {
	return f.Advice == o.Advice && slices.ContainsFunc(f.Causes, func(c Cause) bool { return c.Explains(o) })
}

// Shows reports whether a run of the finding has had o's symptom first.
func (f *Finding) Shows(o Occurrence) bool {
	return f.Advice == o.Advice && slices.ContainsFunc(f.Causes, func(c Cause) bool { return c.Like(o.Symptom) })
}

// Shares reports whether o, which must be shrunk, is another symptom of the same defect: it follows
// a fault on the same call, or one of the two symptoms has come with the other after the same provocation.
func (f *Finding) Shares(o Occurrence) bool {
	return f.Advice == o.Advice && slices.ContainsFunc(f.Causes, func(c Cause) bool {
		together := slices.ContainsFunc(f.Also, o.Symptom.Like) || slices.ContainsFunc(o.Also, c.Like) ||
			f.Recovers && o.Recovers && c.Check == o.Symptom.Check && c.Check == trace.Idempotent
		return slices.ContainsFunc(o.Provocations, func(p Provocation) bool {
			return slices.Contains(c.After, p) && (together || p.ofCall() && len(o.Provocations) == 1)
		})
	})
}

// Add takes in another occurrence.
func (f *Finding) Add(o Occurrence) {
	for _, s := range o.Also {
		if !slices.ContainsFunc(f.Also, s.Like) {
			f.Also = append(slices.Clip(f.Also), s)
		}
	}
	for i, c := range f.Causes {
		if c.Like(o.Symptom) {
			f.Causes[i].Fields, f.Causes[i].After = union(c.Fields, o.Symptom.Fields), union(c.After, o.Provocations)
			return
		}
	}
	f.Causes = append(f.Causes, Cause{o.Symptom, o.Provocations})
}

// Absorb takes in a finding of another shard, and reports whether it is the same defect. If not, it changes nothing.
func (f *Finding) Absorb(other Finding) bool {
	var each []Occurrence
	for _, c := range other.Causes {
		each = append(each, Occurrence{
			Symptom: c.Symptom, Also: other.Also, Provocations: c.After, Advice: other.Advice, Recovers: other.Recovers,
		})
	}
	if !slices.ContainsFunc(each, func(o Occurrence) bool { return f.Shows(o) || f.Shares(o) }) {
		return false
	}
	for _, o := range each {
		f.Add(o)
	}
	return true
}

// Provocations returns all that has provoked the finding.
func (f *Finding) Provocations() (all []Provocation) {
	for _, c := range f.Causes {
		all = union(all, c.After)
	}
	return all
}

// Milder reports whether the finding is advice about what a worse cause has already told: the same
// function does the same to the same kind, and here the damage happens to pass.
func (f *Finding) Milder(worse Cause) bool {
	c := f.Causes[0]
	return f.Advice && c.In != "" && c.In == worse.In && c.Check == worse.Check && c.Kind == worse.Kind
}

// Compare puts the worse finding first: what fails before advice, what lasts before what recovers,
// then by the harm, and then what needs no fault before what does.
func (f *Finding) Compare(o *Finding) int {
	a, b := f.Causes[0], o.Causes[0]
	return cmp.Or(
		order.FalseFirst(f.Advice, o.Advice),
		order.FalseFirst(f.Recovers, o.Recovers),
		cmp.Compare(slices.Index(trace.Harms, a.Harm), slices.Index(trace.Harms, b.Harm)),
		order.FalseFirst(!slices.Contains(a.After, NoFault), !slices.Contains(b.After, NoFault)),
	)
}
