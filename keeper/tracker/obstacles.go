package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Some writes are refused because of other objects: one that is yet to be written,
// or one that is yet to go.

var serviceKind = schema.GroupKind{Kind: "Service"}

// needsKind reports whether a write failed for want of a CRD of the same wave.
func (it *item) needsKind(err error) bool {
	return unserved(err) && it.kindIsComing()
}

func (it *item) kindIsComing() bool { return slices.Contains(it.coming, kindRef(it.Ref)) }

// needsSibling reports whether a refusal names another object that the wave writes,
// as admission names the namespace, role or class that it cannot find.
func (it *item) needsSibling(err error) bool {
	if !refused(err) || apierrors.IsInvalid(err) || lostRace(err) {
		return false
	}
	message := err.Error()
	if apierrors.IsForbidden(err) { // it starts with the object's own name
		message = strings.Replace(message, fmt.Sprintf("%q is forbidden", it.Name), "", 1)
	}
	named := words(message, ".-:")
	return slices.ContainsFunc(it.coming, func(ref Ref) bool {
		return ref != it.Ref && ref.Cluster == it.Cluster && slices.Contains(named, ref.Name)
	})
}

// words splits a message at all but letters, digits and the given signs.
func words(message, signs string) []string {
	words := strings.FieldsFunc(message, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(signs, r)
	})
	for i, word := range words {
		words[i] = strings.Trim(word, signs)
	}
	return words
}

// prunableBeyond returns the objects that a complete dispatch of the items leaves over.
func (c *call) prunableBeyond(items []*item) []entry {
	leftovers := slices.DeleteFunc(c.beyond(items), func(e entry) bool { return !c.prunable(e) })
	slices.SortFunc(leftovers, func(a, b entry) int { return compareRefs(a.Ref, b.Ref) })
	return leftovers
}

// blockers returns the leftovers because of which an item's write was refused.
func (c *call) blockers(ctx context.Context, it *item, refusal error) (found []entry) {
	for _, e := range c.leftovers {
		if kindRef(e.Ref) != kindRef(it.Ref) || !refused(refusal) {
			continue
		}
		// One that cannot be read is not known to be in the way.
		if live, _ := it.target.find(ctx, e.Entry); live != nil && it.blockedBy(live, refusal) {
			found = append(found, e)
		}
	}
	return found
}

// blockedBy reports whether a refusal shows that the item cannot exist beside other:
// they want the same address, or a webhook names other, as for the host of an Ingress.
func (it *item) blockedBy(other *unstructured.Unstructured, refusal error) bool {
	if !apierrors.IsInvalid(refusal) {
		return other.GetName() != it.Name &&
			slices.Contains(words(refusal.Error(), ".-/"), other.GetNamespace()+"/"+other.GetName())
	}
	taken := addresses(other)
	return it.groupKind() == serviceKind && strings.Contains(refusal.Error(), "already allocated") &&
		slices.ContainsFunc(addresses(it.desired), func(address any) bool { return slices.Contains(taken, address) })
}

// addresses returns the node ports and the cluster IP of a Service.
func addresses(service *unstructured.Unstructured) []any {
	spec, _ := service.Object["spec"].(map[string]any)
	ports, _ := spec["ports"].([]any)
	found := []any{spec["clusterIP"], spec["healthCheckNodePort"]}
	for _, port := range ports {
		port, _ := port.(map[string]any)
		found = append(found, port["nodePort"])
	}
	return slices.DeleteFunc(found, func(address any) bool {
		number, _ := address.(int64)
		text, _ := address.(string)
		return number == 0 && (text == "" || text == "None")
	})
}

// unblock deletes the leftovers that stand in the way of failed items, and tries
// those again. Left to wait for its successor, such a leftover would never go.
func (c *call) unblock(ctx context.Context, items []*item) error {
	var errs []error
	for _, it := range items {
		var removals []*removal
		if it.err != nil {
			for _, e := range c.blockers(ctx, it, it.err) {
				removals = append(removals, &removal{entry: e})
			}
		}
		if len(removals) == 0 {
			continue
		}
		err := c.verifyOwner(ctx, true)
		if err == nil {
			err = c.finalize(ctx, removals, CollectOptions{})
		}
		errs = append(errs, err)
		if err == nil {
			it.err = c.carryOut(ctx, it)
		}
	}
	return errors.Join(errs...)
}
