package findings

import (
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Provocation is what brought a symptom about, in words that the user commits, such as
// "a lost reply to create Secret in controller.(*Reconciler).ensureKey".
type Provocation string

// The provocations that belong to no one call. Where exactly they strike differs from run to run.
const (
	NoFault       Provocation = "no fault"
	Lag           Provocation = "a lag"
	Crash         Provocation = "a crash"
	EarlyStep     Provocation = "an early step"
	Restart       Provocation = "a restart at rest"
	OneMore       Provocation = "one more reconcile"
	failedCall                = "an error on "
	uncertainCall             = "a lost reply to "
)

// ofCall reports whether p names one call of the controller's.
func (p Provocation) ofCall() bool {
	return strings.HasPrefix(string(p), failedCall) || strings.HasPrefix(string(p), uncertainCall)
}

// IsDerived reports whether any of the provocations is a derived story, which another seed may leave out.
func IsDerived(all []Provocation) bool {
	return slices.ContainsFunc(all, func(p Provocation) bool { return strings.HasPrefix(string(p), trace.StoryPrefix) })
}

// Provoked returns what brought a violation about. Aliases are other names for the same, by the shared
// helpers that the calls went through. An early step counts only where nothing else was done.
func Provoked(run *trace.Run, v trace.Violation) (provocations, aliases []Provocation) {
	early := false
	for _, e := range run.History[:min(v.Entries, len(run.History))] {
		for _, move := range e.Moves {
			if names := name(move, e); len(names) > 0 {
				provocations, aliases = union(provocations, names[:1]), union(aliases, names[1:])
			}
			early = early || move == trace.NextStep
		}
	}
	if len(provocations) == 0 && early {
		provocations = append(provocations, EarlyStep)
	}
	switch {
	case run.Plan.Story != nil && len(provocations) == 0:
		provocations = append(provocations, Provocation(run.Plan.Story.String()))
	case v.Check == trace.Idempotent && run.Plan.Probe == trace.ProbeRestart:
		provocations = append(provocations, Restart)
	case v.Check == trace.Idempotent && len(provocations) == 0:
		provocations = append(provocations, OneMore)
	case len(provocations) == 0:
		provocations = append(provocations, NoFault)
	}
	return provocations, aliases
}

func name(move trace.Move, e *trace.Entry) []Provocation {
	prefix := failedCall
	family := move.Family()
	if e.Role == trace.Cache { // a list or watch that fails is tried again
		family = trace.Lags
	}
	switch family {
	case trace.Steps:
		return nil
	case trace.Lags:
		return []Provocation{Lag}
	case trace.Crashes:
		return []Provocation{Crash}
	case trace.LostReplies:
		prefix = uncertainCall
	}
	call := prefix + e.Verb + " " + e.Key.Kind
	if e.Subresource != "" {
		call = prefix + e.Verb + " " + e.Subresource + " of " + e.Key.Kind
	}
	var names []Provocation
	for _, function := range e.Functions() {
		names = append(names, Provocation(call+" in "+function))
	}
	if len(names) == 0 {
		names = append(names, Provocation(call))
	}
	return names
}
