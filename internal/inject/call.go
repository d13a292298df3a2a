package inject

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Verb is what a call does or, combined with |, a set of such things.
type Verb uint16

// The verbs. Apply is server-side apply, which Patch does not include.
const (
	Get Verb = 1 << iota
	List
	Watch
	Create
	Update
	Patch
	Apply
	Delete
	DeleteAllOf
	// Outside is a call to something other than the API server, made through a point.
	Outside

	Read  = Get | List | Watch
	Write = Create | Update | Patch | Apply | Delete | DeleteAllOf
	Any   = Read | Write

	collectionVerbs = List | Watch | DeleteAllOf
)

// verbNames lists sets before their members, so that String prefers them.
var verbNames = []struct {
	verb Verb
	name string
}{
	{Any, "any"}, {Read, "read"}, {Write, "write"},
	{Get, "get"}, {List, "list"}, {Watch, "watch"}, {Create, "create"}, {Update, "update"}, {Patch, "patch"},
	{Apply, "apply"}, {Delete, "delete"}, {DeleteAllOf, "deletecollection"}, {Outside, "call"},
}

// String gives the API server's name for a verb, and names joined by | for a set.
func (v Verb) String() string {
	var names []string
	for _, n := range verbNames {
		if v&n.verb == n.verb {
			names = append(names, n.name)
			v &^= n.verb
		}
	}
	return strings.Join(names, "|")
}

// ParseVerb reads what [Verb.String] writes.
func ParseVerb(text string) (Verb, error) {
	var set Verb
names:
	for name := range strings.SplitSeq(text, "|") {
		for _, n := range verbNames {
			if strings.EqualFold(n.name, strings.TrimSpace(name)) {
				set |= n.verb
				continue names
			}
		}
		return 0, fmt.Errorf("unknown verb %q", name)
	}
	return set, nil
}

// Call describes one request.
type Call struct {
	Verb   Verb
	DryRun bool
	// Group and Version are those of the API that was called.
	Group, Version string
	// Kind is empty where an adapter cannot know it. For Outside it is the operation.
	Kind string
	// Resource is the kind's plural name in URLs.
	Resource, Subresource string
	Namespace             string
	// Name is empty for a collection. For a create that leaves the name to the
	// server it is the generateName prefix, and for Outside it is the subject.
	Name string
}

// String gives a call as in "update Deployment default/web status".
func (c Call) String() string {
	what := c.Kind
	if what == "" {
		what = c.groupResource().String()
	}
	where := c.Name
	if c.Namespace != "" && c.Name != "" {
		where = c.Namespace + "/" + c.Name
	} else if c.Namespace != "" {
		where = "in " + c.Namespace
	}
	if c.DryRun {
		return words(c.Verb.String(), what, where, c.Subresource, "(dry run)")
	}
	return words(c.Verb.String(), what, where, c.Subresource)
}

func (c Call) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: c.Group, Resource: c.Resource}
}

// Request is a call with its content, as predicates and hooks see it.
type Request struct {
	Call
	// Object is a copy of the object sent by a create, update or apply, or
	// carried by a watch event. It is nil otherwise.
	Object *unstructured.Unstructured
	// Patch is the body of a patch.
	Patch []byte
	// LabelSelector and FieldSelector are those of a call on a collection.
	LabelSelector, FieldSelector string

	page string // which part of a list is asked for
}

// Record is a call that was made, and what became of it.
type Record struct {
	Call
	// Fault names the faults injected, joined by +. It is empty for none.
	Fault string
	// Err is what the caller got. It is nil while the call is InFlight, and so has not returned.
	Err      error
	InFlight bool
}

// String gives the call and its fault. It leaves Err out, since the API server
// quotes rejected values in its errors.
func (r Record) String() string {
	switch {
	case r.Fault != "":
		return r.Call.String() + " [" + r.Fault + "]"
	case r.Err != nil:
		return r.Call.String() + " [failed]"
	}
	return r.Call.String()
}

// words joins what is not empty, and quotes what a terminal would act on.
func words(parts ...string) string {
	var kept []string
	for _, p := range parts {
		if strings.ContainsFunc(p, func(r rune) bool { return !strconv.IsPrint(r) }) {
			p = strconv.Quote(p)
		}
		if p != "" {
			kept = append(kept, p)
		}
	}
	return strings.Join(kept, " ")
}
