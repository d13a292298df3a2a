package checks

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A failure is a request whose latest reconcile failed, or a refused write that nothing has made up for.
type failure struct {
	*trace.Pass
	// object is what the request is for. It is nil if there is no such object.
	object *objectHistory
}

// failures returns those at a rest, by a name that is the same in every run.
func (l *ledger) failures(rest *trace.Rest, present []*objectHistory) map[string]failure {
	all := map[string]failure{}
	add := func(f failure) {
		all[f.Controller+" "+l.names.steady(f.Request.Namespace)+"/"+l.names.steady(f.Request.Name)] = f
	}
	for _, p := range rest.Failing {
		i := slices.IndexFunc(present, func(it *objectHistory) bool {
			if p.Subject.Key.Name != "" {
				return it.key == p.Subject.Key
			}
			return it.key.Name == p.Request.Name && it.key.Namespace == p.Request.Namespace &&
				(it.birth == nil || it.birth.Role == trace.User)
		})
		f := failure{Pass: p}
		if i >= 0 {
			f.object = present[i]
		}
		add(f)
	}
	for _, e := range l.conduct.refused.Lasting {
		f := failure{Pass: &trace.Pass{Controller: e.Actor, Err: e.Refusal, Refused: e}}
		f.Request.Namespace, f.Request.Name = e.Key.Namespace, e.Key.Name
		for _, it := range present { // the user's youngest object is the likeliest to have prompted it
			if it.birth != nil && it.birth.Role == trace.User &&
				(f.object == nil || it.birth.Steps > f.object.birth.Steps) {
				f.object = it
			}
		}
		add(f)
	}
	return all
}

func (f failure) violation() trace.Violation {
	v := trace.Violation{Check: trace.Converges, Key: f.Subject.Key, Harm: trace.Stuck, Message: f.KeepsFailing()}
	if f.object != nil {
		v.Key = f.object.key
	}
	if e := f.Refused; e != nil {
		v.Culprit = e
		v.Message = fmt.Sprintf("%s rests with a refused %s of %s%s: %v", f.Controller, e.Verb, e.Key, at(e), e.Refusal)
	}
	return v
}

// lastingErrors finds the failures that no reference has at that rest.
func lastingErrors(s *state, refs []*state) (found []trace.Violation) {
	for id, f := range s.failing {
		if !slices.ContainsFunc(refs, func(ref *state) bool { return ref.failing[id].Pass != nil }) {
			found = append(found, f.violation())
		}
	}
	return found
}

// uncured finds the failures at a rest of a run without faults that no later step puts right. Deleting the object puts
// nothing right. One fails the test if the write was refused or the object never rested without it. Any other may be
// meant, and is advice.
func (o *Outcome) uncured(index int) map[string]trace.Violation {
	s, found := o.states[index], map[string]trace.Violation{}
	for id, f := range s.failing {
		well := func(other *state) bool {
			return !other.Disturbed && other.failing[id].Pass == nil && (f.object == nil || other.alive[f.object])
		}
		// What waits to finish a deletion is cured by finishing it, and is otherwise for the check finalizes.
		deleting := f.object != nil && !s.alive[f.object]
		told := index > 0 && !o.states[index-1].Disturbed && o.states[index-1].failing[id].Pass != nil &&
			o.states[index-1].failing[id].object == f.object
		if s.Disturbed || told || deleting && f.Refused == nil ||
			curedLater.forgives(slices.ContainsFunc(o.states[index+1:], well)) ||
			expectedError.forgives(slices.Contains(o.Run.ExpectedErrors, f.Request)) {
			continue
		}
		v := f.violation()
		switch {
		case apierrors.IsForbidden(f.Err) || f.Refused != nil && apierrors.IsForbidden(f.Refused.Refusal):
			v.Message += "; grant that in the operator's roles, or use ExpectError in a Go scenario"
		case f.Refused != nil:
			v.Message += "; retrying cannot help, so fix the write, or use ExpectError in a Go scenario"
		default:
			v.Advice = f.object == nil && f.Subject.Key.Name != "" ||
				f.object != nil && slices.ContainsFunc(o.states[:index], well) && !o.upgraded(index)
			v.Message += "; if that is meant, accept the finding, or say so with ExpectError in a Go scenario"
		}
		found[id] = v
	}
	return found
}

// broken returns the failures of the first reference after that many steps that nothing cures.
// They are findings of their own.
func (r *References) broken(steps int) (ids []string) {
	o := r.alike[0]
	index := slices.IndexFunc(o.states, func(s *state) bool { return s.Steps == steps })
	for i := 0; i <= index; i++ {
		for id, v := range o.uncured(i) {
			if !v.Advice && o.states[index].failing[id].Pass != nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// outdone reports whether a run is rid of a failure that the references are stuck with.
func (r *References) outdone(s *state) bool {
	return brokenReference.forgives(slices.ContainsFunc(r.broken(s.Steps), func(id string) bool {
		return s.failing[id].Pass == nil
	}))
}
