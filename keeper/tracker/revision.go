package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

const defaultRevisionLimit = 10

// Revise returns the ControllerRevision that holds a state of a component,
// given as a JSON object, and creates it if need be. The same state gives the
// same name, and returning to an earlier state gives it the next number.
//
// Revisions live beside the records, and are not secret. Name the one in use in
// Component.Revision; Collect prunes the others.
func (s *Set) Revise(ctx context.Context, component string, state json.RawMessage) (*appsv1.ControllerRevision, error) {
	revision := &appsv1.ControllerRevision{}
	err := s.write(ctx, fmt.Sprintf("revise component %q", component), func(c *call) error {
		it, err := c.revisionItem(ctx, component, state)
		if err := errors.Join(err, c.refuseEnding()); err != nil {
			return err
		}
		it.err = c.plan(ctx, it)
		if err := errors.Join(c.execute(ctx, []*item{it}, func() {}), it.failure()); err != nil {
			return err
		}
		return object.Fill(revision, it.live)
	})
	if err != nil {
		return nil, err
	}
	return revision, nil
}

func (c *call) revisionItem(ctx context.Context, component string, state json.RawMessage) (*item, error) {
	var data map[string]any
	if component == "" || utiljson.Unmarshal(state, &data) != nil || data == nil {
		return nil, errors.New("a component name and a JSON object are required")
	}
	canonical, err := json.Marshal(map[string]any{component: data})
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%s-%.16s", c.store.Owner.Tracker, c.store.Owner.UID, hash(canonical))
	it := &item{entry: entry{Number: 1, Entry: Entry{
		Ref:     Ref{Group: appsv1.GroupName, Kind: "ControllerRevision", Namespace: c.store.Namespace, Name: name},
		Version: "v1", Component: Component{Name: component},
	}}}
	if history := c.history()[component]; len(history) > 0 {
		it.Number = history[0].Number
		if history[0].Ref != it.Ref {
			it.Number++
		}
	}
	it.desired = &unstructured.Unstructured{Object: map[string]any{"data": data, "revision": it.Number}}
	it.desired.SetGroupVersionKind(it.kind())
	it.desired.SetNamespace(it.Namespace)
	it.desired.SetName(name)
	it.edit = func(revision *unstructured.Unstructured) error { // its data cannot change
		revision.Object["revision"] = it.Number
		return nil
	}
	it.target = c.target(ctx, it.entry)
	return it, c.recallEntry(it, false)
}

// history returns the revisions of each component, newest first.
func (c *call) history() map[string][]entry {
	history := map[string][]entry{}
	for _, e := range slices.SortedFunc(maps.Values(c.revisions.entries), func(a, b entry) int {
		return cmp.Compare(b.Number, a.Number)
	}) {
		history[e.Component.Name] = append(history[e.Component.Name], e)
	}
	return history
}

// prune makes tombstones of the revisions that are no longer wanted.
func (c *collection) prune() {
	if c.options.KeepRevisions || c.ending() || !c.rolledOut() || len(c.revisions.entries) == 0 {
		return
	}
	declared, inUse := map[string]bool{}, map[string]bool{}
	for _, b := range c.records {
		for ref := range b.entries {
			// An object that is on its way out still uses its revision.
			if e, _ := c.newest(ref); b != c.revisions {
				declared[e.Component.Name], inUse[e.Component.Revision] = true, true
			}
		}
	}
	limit := cmp.Or(max(c.options.RevisionLimit, 0), defaultRevisionLimit)
	for component, revisions := range c.history() {
		revisions = slices.DeleteFunc(revisions, func(e entry) bool { return e.Deleted })
		surplus := len(revisions) - limit
		for age, e := range slices.Backward(revisions) {
			if !inUse[e.Name] && (!declared[component] || surplus > 0 && age > 0) {
				e.Deleted, e.Applied = true, ""
				c.put(c.revisions, e)
				surplus--
			}
		}
	}
}
