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

// HasScriptedFault reports whether a fault rule of the user's has struck. A slow list and a derived story have rules of Seatrial's.
func (r *Run) HasScriptedFault() bool {
	return r.Plan.SlowList == "" && r.Plan.Story == nil && slices.ContainsFunc(r.History, func(e *Entry) bool { return len(e.Injected) > 0 })
}
