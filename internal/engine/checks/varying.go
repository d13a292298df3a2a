package checks

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A value that differs between the references, such as a password, has no right answer. But it has a
// life within a run: when it is set, whether it changes, and which other values equal it. This file compares those.

// minOpaque is the length from which a value that varies is unlikely to equal another by chance.
const minOpaque = 8

// varying returns the paths at which the one object with an id has text that differs between the references.
// Times, numbers such as resourceVersions, and what a timer renews change for reasons of their own.
func (r *References) varying(a *agreement) (paths []string) {
	if a.least != 1 || a.most != 1 {
		return nil
	}
	for path, value := range a.fixed {
		if text := decoded(a.samples[0], path); value == "" && len(text) >= minOpaque && !leaves.HasTime(text) &&
			strings.Trim(text, "0123456789") != "" && !r.renews(a.key.Kind, path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// decoded returns the text of a field, as its reader sees it. It is "" if the field is not text.
func decoded(o observed, path string) string {
	text, _ := strconv.Unquote(o.fields[path])
	if isSecretData(o.key, path) {
		data, _ := base64.StdEncoding.DecodeString(text) // the server has checked it
		return string(data)
	}
	return text
}

func isSecretData(key trace.Key, path string) bool {
	return redact.IsSecret(key.GroupKind()) && leaves.Under(path, "data")
}

// overwritten finds a generated value that gets replaced more often than without faults. That fails if the value may have
// been in use: it had lasted until a rest, or the writer had not even read it.
// Hashes of other things are not such values.
func (r *References) overwritten(s *state) (found []trace.Violation) {
	for id, a := range r.agreements(s.Steps) {
		object, ok := s.only(id)
		if !ok || len(object.versions) < 2 {
			continue
		}
		for _, path := range r.varying(a) {
			word := !strings.ContainsAny(decoded(object, path), " \n,:/") &&
				(leaves.Under(path, "data") || leaves.Under(path, "spec") && !strings.Contains(path, "metadata."))
			if !word && !isSecretData(a.key, path) {
				continue
			}
			writes, most := object.overwrites(path), 0
			for i := 0; i < len(a.samples) && len(writes) > most; i++ {
				most = max(most, len(a.samples[i].overwrites(path)))
			}
			if len(writes) <= most {
				continue
			}
			last := writes[len(writes)-1]
			if last.by.Role != trace.Controller || most > 0 && !last.rested && !last.blind {
				continue
			}
			found = append(found, trace.Violation{
				Check: trace.SameOutcome, Key: object.key, Harm: trace.Lost, Irreversible: true,
				Culprit: last.by, Advice: !last.rested && !last.blind,
				Message: fmt.Sprintf("the generated value in %s of %s is overwritten with a new one%s",
					path, object.key, at(last.by)),
				Diffs: []leaves.Difference{
					{
						Path: path, Want: "(" + plural.Count(most, "change") + ")",
						Got: "(" + plural.Count(len(writes), "change") + ")",
					},
				},
			})
		}
	}
	return found
}

// unrenewed finds a generated value that gets a successor between two rests in every reference, and not in the run.
func (r *References) unrenewed(before, s *state) (found []trace.Violation) {
	spans := r.spans(before, s)
	for id, a := range r.agreements(s.Steps) {
		for _, path := range r.varying(a) {
			changes := func(span [2]*state) (changed, present bool) {
				old, had := span[0].only(id)
				now, has := span[1].only(id)
				return old.fields[path] != now.fields[path], had && has && old.fields[path] != ""
			}
			if changed, present := changes([2]*state{before, s}); changed || !present || len(spans) == 0 {
				continue
			}
			if !slices.ContainsFunc(spans, func(span [2]*state) bool {
				changed, present := changes(span)
				return !changed || !present
			}) && !sameSecond.forgives(before.justWrote(id) && onlyDigitsVary(a, path)) {
				found = append(found, trace.Violation{
					Check: trace.SameOutcome, Key: s.groups[id].key, Harm: trace.Wrong,
					Message: fmt.Sprintf("%s keeps its old %s, which is renewed without faults", s.groups[id].key, path),
					Diffs:   []leaves.Difference{{Path: path, Want: "(a new value)", Got: "(the old value)"}},
				})
			}
		}
	}
	return found
}

// justWrote reports whether the one object with an id was written less than a second before the rest.
// Only a short rest on a real clock ends that soon.
func (s *state) justWrote(id string) bool {
	object, _ := s.only(id)
	last := object.versions[len(object.versions)-1].by
	return last != nil && s.At-last.At < time.Second
}

var digits = regexp.MustCompile(`\d+`)

func onlyDigitsVary(a *agreement, path string) bool {
	form := func(o observed) string { return digits.ReplaceAllString(decoded(o, path), "0") }
	return !slices.ContainsFunc(a.samples, func(o observed) bool { return form(o) != form(a.samples[0]) })
}

// A field is one path of the one object with an id. The path "state" of Outside stands for all its keys.
type field struct{ id, path string }

func (f field) in(s *state) string {
	if f.path == "state" {
		return strings.Join(slices.Sorted(maps.Keys(s.Outside)), "\n")
	}
	object, ok := s.only(f.id)
	if !ok {
		return ""
	}
	return decoded(object, f.path)
}

// A link says that in every reference, the text of one field holds that of another.
type link struct{ part, whole field }

func (r *References) linksAt(steps int) []link {
	if links, ok := r.links[steps]; ok {
		return links
	}
	states, agreed := r.states(steps), r.agreements(steps)
	var parts []field
	for _, id := range slices.Sorted(maps.Keys(agreed)) {
		for _, path := range r.varying(agreed[id]) {
			parts = append(parts, field{id, path})
		}
	}
	var links []link
	for _, whole := range append(slices.Clone(parts), field{trace.OutsideKind, "state"}) {
		text := whole.in(states[0])
		for _, part := range parts {
			l := link{part, whole}
			if part != whole && strings.Contains(text, part.in(states[0])) &&
				!slices.Contains(links, link{whole, part}) &&
				!slices.ContainsFunc(states, func(s *state) bool { return !strings.Contains(whole.in(s), part.in(s)) }) {
				links = append(links, l)
			}
		}
	}
	r.links[steps] = links
	return links
}

// disagreeing finds two copies of a generated value that agree in every reference, and not in the run.
func (r *References) disagreeing(s *state) (found []trace.Violation) {
	for _, l := range r.linksAt(s.Steps) {
		if part, whole := l.part.in(s), l.whole.in(s); part != "" && whole != "" && !strings.Contains(whole, part) {
			key := s.groups[l.whole.id].key
			found = append(found, trace.Violation{
				Check: trace.SameOutcome, Key: key, Harm: trace.Wrong,
				Message: fmt.Sprintf("%s of %s disagrees with %s of %s, and without faults they hold the same value",
					l.whole.path, key, l.part.path, s.groups[l.part.id].key),
				Diffs: []leaves.Difference{{Path: l.whole.path, Want: "(the same value)", Got: "(another value)"}},
			})
		}
	}
	return found
}
