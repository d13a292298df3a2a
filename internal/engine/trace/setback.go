package trace

import "slices"

// LastSetback returns the latest entry after which a controller may have put its work off, or nil.
// That is a fault, unless it failed a call that the controller has since repeated to some effect.
// It is also a write that lost a race, until the controller or the user changes something.
func LastSetback(history []*Entry) *Entry {
	for i, e := range slices.Backward(history) {
		var overcome func(later *Entry) bool
		switch {
		case e.Probing:
			continue
		case len(e.Injected) > 0 || slices.ContainsFunc(e.Moves, func(m Move) bool { return m != NextStep }):
			overcome = func(later *Entry) bool {
				return e.Failure != "" && len(later.Changes) > 0 && later.Role == e.Role && later.Verb == e.Verb &&
					later.Key == e.Key && later.Subresource == e.Subresource
			}
		case e.Role == Controller && (e.Failure == "Conflict" || e.Failure == "AlreadyExists"):
			overcome = func(later *Entry) bool {
				return len(later.Changes) > 0 && (later.Role == Controller || later.Role == User)
			}
		default:
			continue
		}
		if !slices.ContainsFunc(history[i+1:], overcome) {
			return e
		}
	}
	return nil
}

// SlowList is in [Entry.Injected] of the list that a plan has made slow.
const SlowList = "slow"

// HasScriptedFault reports whether a fault of the scenario's own has struck. In a derived story, the story is the cause.
func (r *Run) HasScriptedFault() bool {
	scripted := func(e *Entry) bool { return len(e.Injected) > 0 && e.Injected[0] != SlowList }
	return r.Plan.Story == nil && slices.ContainsFunc(r.History, scripted)
}
