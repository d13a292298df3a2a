// Package policy says how the tracker treats chosen objects: how long they
// live, what is repaired, who may share or adopt them, and how they are updated.
//
// A [Set] holds a list of rules for each question. In each list, the first rule
// whose [Selector] matches an object decides.
package policy
