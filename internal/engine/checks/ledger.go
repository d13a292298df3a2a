package checks

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// collector is the name under which the garbage collector acts.
const collector = "collector"

// A deletion is the start of an object's end at the hands of a controller or the collector.
type deletion struct {
	key   trace.Key
	entry *trace.Entry
	// peers counts the living objects with the same id at that moment, itself included.
	peers int
	// since is the first step after the last rest. The deleter may have acted on any step from there on.
	since int
	// cleanUp is set if it was done for an object on its way out, while steps on other objects raced.
	cleanUp bool
	// halfMade is set if a fault had cut short the making of the object, and nothing referred to it yet.
	halfMade bool
}

// A ledger follows a run's history.
type ledger struct {
	names     Names
	histories map[types.UID]*objectHistory
	// named holds the histories of each generated name, and latest the last history of each key.
	named     map[string][]*objectHistory
	latest    map[trace.Key]*objectHistory
	living    map[string]int
	deletions map[string][]deletion
	// finalizers holds which controller added or removed each finalizer.
	finalizers map[string]string
	// seen holds the finalizers that each pass has seen on each object.
	seen map[*trace.Pass]map[types.UID][]string
	// touched holds what the latest passes for each living object read or wrote.
	touched map[passID]*usage
	// cached holds the kinds in further clusters of which a controller has a cache. Reads of those are not seen.
	cached []trace.Key
	// rested counts the steps at the last rest, and racing holds the objects that steps have written since.
	rested int
	racing []trace.Key
	// rests counts the rests so far.
	rests int
	// struck is set once a fault has failed a call or ended a process since the last rest.
	struck  bool
	conduct conduct
	outside outside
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
		names: names, histories: map[types.UID]*objectHistory{}, named: map[string][]*objectHistory{},
		latest: map[trace.Key]*objectHistory{}, conduct: newConduct(), living: map[string]int{},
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
	l.struck = l.struck || slices.ContainsFunc(e.Moves, func(m trace.Move) bool {
		return m.Family() != trace.Lags && m.Family() != trace.Steps
	})
	l.noteConduct(e, index)
	l.noteCall(e)
	l.noteCache(e)
	if e.Verb == trace.VerbRest {
		l.rested, l.racing, l.rests, l.struck = e.Steps, nil, l.rests+1, false
	}
	if e.Role == trace.User && len(e.Changes) > 0 && !slices.Contains(l.racing, e.Changes[0].Key) {
		l.racing = append(l.racing, e.Changes[0].Key)
	}
	for _, c := range e.Changes {
		if c.Old == nil {
			l.noteBirth(l.begin(c.Key, c.New, e), index)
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

func (l *ledger) begin(key trace.Key, obj client.Object, birth *trace.Entry) *objectHistory {
	it := &objectHistory{
		key: key, first: obj, latest: obj, birth: birth, rests: l.rests,
		versions: []version{{object: obj, by: birth, rests: l.rests}},
	}
	it.number = len(l.histories)
	if birth != nil && birth.Pass != nil && birth.Pass.Subject.Object != nil {
		it.subject = l.histories[birth.Pass.Subject.GetUID()]
	}
	if it.owner = l.controllerOf(obj); it.owner == nil {
		it.owner = it.subject
	}
	if it.builtin() && it.owner != nil && it.owner.key.Kind == "Job" {
		it.subject = it.owner.subject
	}
	if birth != nil && birth.Role == trace.Controller && birth.Pass == nil && len(obj.GetOwnerReferences()) == 0 {
		it.prompters = l.prompters()
	}
	it.surplus = it.owner != nil && (it.owner.deleted || it.owner.surplus)
	it.id = l.identify(it)
	if !l.names.Stable(key.Name) {
		l.named[key.Name] = append(l.named[key.Name], it)
	}
	l.histories[obj.GetUID()], l.latest[key] = it, it
	l.living[it.id]++
	return it
}

// prompters returns the living objects that steps have written since the last rest. Before the first
// rest there are none, since what a process does at its start is for no object.
func (l *ledger) prompters() (histories []*objectHistory) {
	for _, key := range l.racing {
		if it := l.latest[key]; it != nil && !it.gone && l.rests > 0 {
			histories = append(histories, it)
		}
	}
	return histories
}

func (l *ledger) controllerOf(obj client.Object) *objectHistory {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return l.histories[ref.UID]
	}
	return nil
}

func (l *ledger) identify(it *objectHistory) string {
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
	it := l.histories[c.Old.GetUID()]
	if it == nil {
		return
	}
	// A real collector can take its finalizer off again before the run has seen it.
	it.orphans = it.orphans || e.Orphans
	if c.New == nil {
		it.gone = true
	} else {
		_, read := l.seen[e.Pass][c.Old.GetUID()]
		read = read || slices.Contains(l.cached, collectionOf(c.Key))
		it.latest = c.New
		it.versions = append(it.versions, version{
			object: c.New, by: e, blind: !read, rested: it.versions[len(it.versions)-1].rests < l.rests, rests: l.rests,
		})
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
	cleanUp := len(l.racing) > 1 &&
		(byCollector || e.Pass != nil && (e.Pass.Subject.Object == nil || e.Pass.Subject.GetDeletionTimestamp() != nil))
	if !it.surplus && (e.Role == trace.Controller || byCollector) {
		l.deletions[it.id] = append(l.deletions[it.id],
			deletion{c.Key, e, l.living[it.id], min(l.rested+1, e.Steps), cleanUp, !byCollector && l.halfMade(it)})
	}
	l.living[it.id]--
	l.noteDeletion(it, byCollector)
}

// halfMade reports whether the controller made an object since the last rest and a fault has struck,
// and no living object has come to depend on it.
func (l *ledger) halfMade(it *objectHistory) bool {
	if it.birth == nil || it.birth.Role != trace.Controller || it.rests < l.rests || !l.struck {
		return false
	}
	if p := it.birth.Pass; p != nil && p.Done && p.Err == nil && it.birth.Failure == "" {
		return false
	}
	for _, other := range l.histories {
		if other == it || other.gone || other.birth == nil {
			continue
		}
		for path, value := range leaves.Of(other.latest, nil) {
			// Children are often named like their owner, and so are labels.
			if value == strconv.Quote(string(it.latest.GetUID())) ||
				value == strconv.Quote(it.key.Name) && !leaves.Under(path, "metadata.labels") &&
					!leaves.Under(path, "metadata.ownerReferences") {
				return false
			}
		}
	}
	return true
}

// present returns the histories of the objects at a rest, in order of key.
func (l *ledger) present(rest *trace.Rest) []*objectHistory {
	histories := make([]*objectHistory, 0, len(rest.Objects))
	for _, key := range slices.SortedFunc(maps.Keys(rest.Objects), trace.Key.Compare) {
		if it := l.histories[rest.Objects[key].GetUID()]; it != nil {
			histories = append(histories, it)
		}
	}
	return histories
}
