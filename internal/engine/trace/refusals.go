package trace

import (
	"slices"
	"time"
)

// raceTime is how long a controller may go on repeating a write into a namespace that has just been removed.
const raceTime = time.Second

// Refusals follows the writes that the server has refused to a controller outside any reconcile. No error says whether
// such a controller still wants to make one, so it is taken to want that until it has lost its reason.
// The zero value is ready.
type Refusals struct {
	// Lasting holds the latest refused write to each object, unless the controller has since written that object,
	// the object or its namespace has been removed, or the user has changed something.
	Lasting []*Entry
	// removed holds the namespaces that have gone since the user last changed something.
	removed []Key
	// raced holds the refused writes into those.
	raced []*Entry
}

// Note takes in the next entry of a history.
func (r *Refusals) Note(e *Entry) {
	if e.Role == User && len(e.Changes) > 0 {
		*r = Refusals{}
	}
	if e.Role == Controller && e.Pass == nil && e.IsWrite() {
		r.end(func(refused *Entry) bool {
			return e.Key == refused.Key && e.Refusal != nil ||
				e.Failure == "" && (e.MakesUpFor(refused) || e.renames(refused))
		})
		if e.Refusal != nil && r.races(e) {
			r.raced = append(r.raced, e)
		} else if e.Refusal != nil {
			r.Lasting = append(r.Lasting, e)
		}
	}
	for _, c := range e.Changes {
		if c.New != nil {
			r.removed = slices.DeleteFunc(r.removed, func(key Key) bool { return key == c.Key })
			continue
		}
		r.end(func(refused *Entry) bool {
			// A create may have been refused because of the object that had its name.
			return c.Key == refused.Key && refused.Verb != "create" || c.Key == refused.Key.namespace()
		})
		if c.Key.Kind == "Namespace" {
			r.removed = append(r.removed, c.Key)
		}
	}
}

// races reports whether a refused write may come from a controller that has yet to learn that the namespace is gone.
func (r *Refusals) races(e *Entry) bool {
	return slices.Contains(r.removed, e.Key.namespace()) && !slices.ContainsFunc(r.raced, func(earlier *Entry) bool {
		return earlier.Key == e.Key && e.At-earlier.At >= raceTime
	})
}

// renames reports whether e may be a refused create again, under another name that the controller has drawn at random.
// Such names are as long as each other. If the refused one was for another object, its next attempt counts anew.
func (e *Entry) renames(refused *Entry) bool {
	same := e.Key
	same.Name = refused.Key.Name
	return e.Verb == "create" && refused.Verb == "create" && same == refused.Key && len(e.Key.Name) == len(same.Name)
}

func (r *Refusals) end(over func(refused *Entry) bool) {
	r.Lasting = slices.DeleteFunc(r.Lasting, over)
}

func (k Key) namespace() Key { return Key{Kind: "Namespace", Name: k.Namespace, Cluster: k.Cluster} }

// MakesUpFor reports whether e, a write that succeeded, is to the object of a refused one.
// A refused create may have left its name to the server.
func (e *Entry) MakesUpFor(refused *Entry) bool {
	if refused.Verb == "create" && len(e.Changes) > 0 && e.Changes[0].New != nil &&
		e.Changes[0].New.GetGenerateName() == refused.Key.Name {
		return e.Key.GroupKind() == refused.Key.GroupKind() && e.Key.Cluster == refused.Key.Cluster
	}
	return e.Key == refused.Key && (e.Subresource == refused.Subresource || e.Verb == "delete")
}
