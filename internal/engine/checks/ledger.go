package checks

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// collector is the name under which the garbage collector acts.
const collector = "collector"

// A life is one object from its creation to its removal.
type life struct {
	key trace.Key
	// id pairs it with objects of other runs. Generated siblings share one.
	id string
	// first and latest are its first and last stored versions.
	first, latest client.Object
	// birth created it. It is nil for what was there before the run.
	birth *trace.Entry
	// subject is the object whose reconcile created it, and owner its controller at birth or else that subject.
	subject, owner *life
	// surplus is set if it was created for an owner that was already on its way out.
	surplus bool
	// orphans is set once it is deleted with the orphan policy, and released once its own owners let go of it.
	orphans, released bool
	deleted, gone     bool
	deletedBy         trace.Role
	// tended is set once a workload stand-in has written its status.
	tended    bool
	flattened flattened
}

func (l *life) builtin() bool { return l.birth != nil && l.birth.Role == trace.Builtin }

// A deletion is the start of a life's end at the hands of a controller or the collector.
type deletion struct {
	key   trace.Key
	entry *trace.Entry
	// peers counts the living objects with the same id at that moment, itself included.
	peers int
	// since is the first step after the last rest. The deleter may have acted on any step from there on.
	since int
	// cleanUp is set if it was done for an object on its way out, while steps on other objects raced.
	// Those may be seen in any order, so that the last user of a shared object can leave before the next comes.
	cleanUp bool
}

// A ledger follows a run's history.
type ledger struct {
	names Names
	lives map[types.UID]*life
	// named holds the latest life of each generated name.
	named     map[string]*life
	living    map[string]int
	deletions map[string][]deletion
	// finalizers holds which controller added or removed each finalizer.
	finalizers map[string]string
	// seen holds the finalizers that each pass has seen on each object.
	seen map[*trace.Pass]map[types.UID][]string
	// touched holds what the latest passes for each living object read or wrote.
	touched map[passID]*usage
	// rested counts the steps at the last rest, and racing holds the objects that steps have written since.
	rested int
	racing []trace.Key
	// found holds the violations that single writes commit.
	found []trace.Violation
}

type passID struct {
	controller string
	request    types.NamespacedName
}

type usage struct {
	pass *trace.Pass
	// steps is the number of user steps at the time. Passes between the same two steps count together.
	steps int
	keys  map[trace.Key]bool
}

func newLedger(names Names, run *trace.Run) *ledger {
	l := &ledger{
		names: names, lives: map[types.UID]*life{}, named: map[string]*life{}, living: map[string]int{},
		deletions: map[string][]deletion{}, finalizers: map[string]string{},
		seen: map[*trace.Pass]map[types.UID][]string{}, touched: map[passID]*usage{},
	}
	for _, obj := range run.Initial {
		l.begin(obj.Key, obj.Object, nil)
	}
	return l
}

// read takes in the entry at the given index of the history.
func (l *ledger) read(e *trace.Entry, index int) {
	if e.Verb == trace.VerbRest {
		l.rested, l.racing = e.Steps, nil
	}
	if e.Role == trace.User && len(e.Changes) > 0 && !slices.Contains(l.racing, e.Key) {
		l.racing = append(l.racing, e.Key)
	}
	for _, c := range e.Changes {
		if c.Old == nil {
			l.begin(c.Key, c.New, e)
		} else {
			l.change(c, e)
		}
		if e.Role == trace.Controller {
			l.checkOwners(c, e, index)
			l.checkFinalizers(c, e, index)
		}
	}
	if e.Pass == nil {
		return
	}
	id := passID{e.Pass.Controller, e.Pass.Request}
	if u := l.touched[id]; u == nil || u.steps != e.Steps {
		l.touched[id] = &usage{steps: e.Steps, keys: map[trace.Key]bool{}}
	}
	u := l.touched[id]
	u.pass, u.keys[e.Key] = e.Pass, true
	if l.seen[e.Pass] == nil {
		l.seen[e.Pass] = map[types.UID][]string{}
	}
	for _, obj := range e.Seen {
		u.keys[obj.Key] = true
		l.seen[e.Pass][obj.GetUID()] = slices.Concat(l.seen[e.Pass][obj.GetUID()], obj.GetFinalizers())
	}
}

func (l *ledger) begin(key trace.Key, obj client.Object, birth *trace.Entry) {
	it := &life{key: key, first: obj, latest: obj, birth: birth}
	if birth != nil && birth.Pass != nil && birth.Pass.Subject.Object != nil {
		it.subject = l.lives[birth.Pass.Subject.GetUID()]
	}
	if it.owner = l.controllerOf(obj); it.owner == nil {
		it.owner = it.subject
	}
	if it.builtin() && it.owner != nil && it.owner.key.Kind == "Job" {
		it.subject = it.owner.subject
	}
	it.surplus = it.owner != nil && (it.owner.deleted || it.owner.surplus)
	it.id = l.identify(it)
	if !l.names.Stable(key.Name) {
		l.named[key.Name] = it
	}
	l.lives[obj.GetUID()] = it
	l.living[it.id]++
}

func (l *ledger) controllerOf(obj client.Object) *life {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return l.lives[ref.UID]
	}
	return nil
}

func (l *ledger) identify(it *life) string {
	key := it.key
	key.Namespace, key.Name = l.names.steady(key.Namespace), l.names.steady(key.Name)
	id := key.String()
	if key.Group != "" {
		id += " (" + key.Group + ")"
	}
	if key.Name != "*" {
		return id
	}
	var pairs []string
	for name, value := range it.latest.GetLabels() {
		pairs = append(pairs, name+"="+l.names.steady(value))
	}
	if slices.Sort(pairs); len(pairs) > 0 {
		id += " {" + strings.Join(pairs, ",") + "}"
	}
	if it.owner != nil {
		id += " of " + it.owner.id
	}
	return id
}

func (l *ledger) change(c trace.Change, e *trace.Entry) {
	it := l.lives[c.Old.GetUID()]
	if it == nil {
		return
	}
	// A real collector can take its finalizer off again before the run has seen it.
	it.orphans = it.orphans || e.Orphans
	if c.New == nil {
		it.gone = true
	} else {
		it.latest = c.New
		it.tended = it.tended || e.Role == trace.Builtin && e.Actor != collector
		it.orphans = it.orphans || slices.Contains(c.New.GetFinalizers(), metav1.FinalizerOrphanDependents)
		if len(c.New.GetOwnerReferences()) == 0 && len(c.Old.GetOwnerReferences()) > 0 {
			// Deleting a Job orphans its Pods by default, which a controller hardly ever means.
			it.released = it.owner == nil || it.owner.key.Kind != "Job" || it.owner.deletedBy != trace.Controller
		}
	}
	if it.deleted || !it.gone && c.New.GetDeletionTimestamp() == nil {
		return
	}
	it.deleted, it.deletedBy = true, e.Role
	byCollector := e.Role == trace.Builtin && e.Actor == collector && !it.builtin()
	cleanUp := len(l.racing) > 1 && (byCollector || e.Pass != nil && (e.Pass.Subject.Object == nil || e.Pass.Subject.GetDeletionTimestamp() != nil))
	if !it.surplus && (e.Role == trace.Controller || byCollector) {
		l.deletions[it.id] = append(l.deletions[it.id], deletion{c.Key, e, l.living[it.id], min(l.rested+1, e.Steps), cleanUp})
	}
	l.living[it.id]--
}

// rewrite replaces a UID or a generated name by the identity of its object.
func (l *ledger) rewrite(s string) string {
	what, it := "UID", l.lives[types.UID(s)]
	if it == nil {
		what, it = "name", l.named[s]
	}
	switch {
	case it == nil:
		return s
	case it.gone:
		return "<" + what + " of a former " + it.id + ">"
	}
	return "<" + what + " of " + it.id + ">"
}

// present returns the lives of the objects at a rest, in order of key.
func (l *ledger) present(rest *trace.Rest) []*life {
	lives := make([]*life, 0, len(rest.Objects))
	for _, key := range slices.SortedFunc(maps.Keys(rest.Objects), trace.Key.Compare) {
		if it := l.lives[rest.Objects[key].GetUID()]; it != nil {
			lives = append(lives, it)
		}
	}
	return lives
}
