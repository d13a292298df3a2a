package policy

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
)

// Subject is what selectors see of an object.
type Subject struct {
	Component, ComponentType, Role, Trait string
	Kind                                  schema.GroupKind
	Name                                  string
	// Own is what was said about this object alone.
	Own Object
}

// Object is the policies of one object. What it sets goes before the rules of a
// [Set], and its zero value leaves everything to them.
type Object struct {
	// Retention, if it is not UntilSuperseded, is how long the object lives.
	Retention Retention `json:"retention,omitempty"`
	// Prune deletes the object once it is no longer declared, even if it is of a
	// kind that holds data.
	Prune bool `json:"prune,omitempty"`
	// ApplyOnce are the Paths of an [ApplyOnce] rule that always holds.
	ApplyOnce []string `json:"applyOnce,omitempty"`
	// RecreateOn and Replace are as in an [Update] rule.
	RecreateOn []string `json:"recreateOn,omitempty"`
	Replace    bool     `json:"replace,omitempty"`
	// The rest are as in a [Set].
	NoRepair bool `json:"noRepair,omitempty"`
	Shared   bool `json:"shared,omitempty"`
	TakeOver bool `json:"takeOver,omitempty"`
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Validate reports malformed paths and unknown constants.
func (o Object) Validate() error {
	if o.Prune && o.Retention != UntilSuperseded {
		return errors.New("an object cannot be both pruned and retained")
	}
	return Set{
		Collect:   []Collect{{Retention: o.Retention}},
		ApplyOnce: []ApplyOnce{{Paths: o.ApplyOnce}},
		Update:    []Update{{RecreateOn: o.RecreateOn}},
	}.Validate()
}

// Selector matches the objects that meet every criterion that it supplies. An
// empty selector matches nothing.
type Selector struct {
	// All is a criterion that every object meets.
	All            bool
	Components     []string
	ComponentTypes []string
	Roles          []string
	Traits         []string
	// Kinds are of any group, as "Deployment", or of one, as "Deployment.apps".
	Kinds []string
	Names []string
}

// Matches reports whether the selector matches an object.
func (s Selector) Matches(o Subject) bool {
	supplied := s.All
	meets := func(wanted []string, values ...string) bool {
		supplied = supplied || len(wanted) > 0
		return len(wanted) == 0 || slices.ContainsFunc(values, func(v string) bool { return slices.Contains(wanted, v) })
	}
	return meets(s.Components, o.Component) && meets(s.ComponentTypes, o.ComponentType) &&
		meets(s.Roles, o.Role) && meets(s.Traits, o.Trait) &&
		meets(s.Kinds, o.Kind.Kind, o.Kind.String()) && meets(s.Names, o.Name) && supplied
}

// Retention is how long an object lives.
type Retention int

// The retentions, shortest first. Records store these numbers.
const (
	// UntilSuperseded ends when a confirmed version no longer lists the object.
	UntilSuperseded Retention = iota
	// UntilOwnerDeleted outlasts every version.
	UntilOwnerDeleted
	// Forever releases the object where it would otherwise be deleted.
	Forever
)

// Collect decides when and how objects are deleted. An object that no rule matches
// is retained UntilSuperseded, or UntilOwnerDeleted if it holds data: a volume or
// its claim, a Namespace or a CustomResourceDefinition.
type Collect struct {
	Selector
	Retention Retention
	// Orphan deletes the object but leaves its children. Otherwise they are
	// deleted in the background.
	Orphan bool
}

// Phase is when an [ApplyOnce] rule holds.
type Phase int

// The phases.
const (
	Always Phase = iota
	OnDispatch
	OnRepair
)

// ApplyOnce leaves values to others once the object exists. Where it holds on
// repair, an object that someone deletes is forgotten rather than recreated.
type ApplyOnce struct {
	Selector
	// Paths keep their live values: "spec.replicas", `data["app.conf"]`,
	// "spec.ports[0].port", or "*" for all. Where the live object has no value, a
	// changed manifest sets one and a repair does not. With no paths, the object
	// follows its manifest as that changes, but is never repaired.
	Paths  []string
	During Phase
}

// Update decides how an object is brought to its manifest.
type Update struct {
	Selector
	// Replace discards the fields that others have set, apart from finalizers and
	// owner references. The default is server-side apply.
	Replace bool
	// RecreateOn lists paths, such as immutable fields, at which a change deletes
	// the object and creates it again.
	RecreateOn []string
}

// Set is all the policies of an owner. The zero value has none.
type Set struct {
	Collect   []Collect
	ApplyOnce []ApplyOnce
	// NoRepair leaves the drift of every object alone.
	NoRepair bool
	// Shared objects are written by their first owner. Later ones join its list of
	// sharers, take over in turn, and the last to leave deletes the object.
	Shared []Selector
	// TakeOver adopts objects that exist and have no owner.
	TakeOver []Selector
	// Inherit takes objects in other clusters from an earlier owner of the same kind,
	// namespace and name, even if that one's records are lost. Do not select objects
	// that a namesake in another cluster may hold. In the owner's own cluster,
	// objects are always inherited.
	Inherit []Selector
	// ReadOnly objects must exist, and are never written or deleted.
	ReadOnly []Selector
	Update   []Update
}

// Decision is what a [Set] says about one object.
type Decision struct {
	Collect                             Collect
	Update                              Update
	Shared, TakeOver, Inherit, ReadOnly bool
	// HoldsData keeps the object while its owner lives, because of its kind and
	// for want of a rule about it.
	HoldsData bool
	// NoRepair leaves the object's drift alone.
	NoRepair bool
	// ForgetDeleted stops a repair from recreating the object.
	ForgetDeleted bool
	// KeepOnDispatch and KeepOnRepair are the paths whose live values stay.
	KeepOnDispatch, KeepOnRepair []string
}

// For returns what the rules say about an object.
func (s Set) For(o Subject) Decision {
	own := o.Own
	d := Decision{
		NoRepair: own.NoRepair || s.NoRepair,
		Shared:   own.Shared || matchesAny(s.Shared, o),
		TakeOver: own.TakeOver || matchesAny(s.TakeOver, o),
		ReadOnly: own.ReadOnly || matchesAny(s.ReadOnly, o),
		Inherit:  matchesAny(s.Inherit, o),
	}
	var ruled bool
	d.Collect, ruled = first(s.Collect, o)
	switch {
	case own.Prune || own.Retention != UntilSuperseded:
		d.Collect.Retention = own.Retention
	case !ruled:
		d.HoldsData = slices.Contains(dataKinds, o.Kind)
	}
	d.Update, _ = first(s.Update, o)
	d.Update.Replace = d.Update.Replace || own.Replace
	if len(own.RecreateOn) > 0 {
		d.Update.RecreateOn = own.RecreateOn
	}
	once, ok := first(s.ApplyOnce, o)
	if len(own.ApplyOnce) > 0 {
		once, ok = ApplyOnce{Paths: own.ApplyOnce}, true
	}
	if ok {
		if once.During != OnRepair {
			d.KeepOnDispatch = once.Paths
		}
		if once.During != OnDispatch {
			d.KeepOnRepair, d.ForgetDeleted = once.Paths, true
			d.NoRepair = d.NoRepair || len(once.Paths) == 0
		}
	}
	return d
}

var dataKinds = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}, {Kind: "Namespace"},
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
}

func matchesAny(selectors []Selector, o Subject) bool {
	_, ok := first(selectors, o)
	return ok
}

func first[R interface{ Matches(Subject) bool }](rules []R, o Subject) (rule R, ok bool) {
	if i := slices.IndexFunc(rules, func(r R) bool { return r.Matches(o) }); i >= 0 {
		return rules[i], true
	}
	return rule, false
}

// Validate reports malformed paths and unknown constants.
func (s Set) Validate() error {
	var errs []error
	var paths []string
	for _, rule := range s.Collect {
		if rule.Retention < UntilSuperseded || rule.Retention > Forever {
			errs = append(errs, fmt.Errorf("unknown retention %d", rule.Retention))
		}
	}
	for _, rule := range s.ApplyOnce {
		if rule.During < Always || rule.During > OnRepair {
			errs = append(errs, fmt.Errorf("unknown phase %d", rule.During))
		}
		if rule.During == OnDispatch && len(rule.Paths) == 0 {
			errs = append(errs, errors.New(`an apply-once rule for dispatch needs paths, or "*"`))
		}
		paths = append(paths, rule.Paths...)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "*" })
	for _, rule := range s.Update {
		paths = append(paths, rule.RecreateOn...)
	}
	for _, path := range paths {
		_, err := fields.ParsePath(path)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
