// Package findings tells the causes of broken checks apart.
//
// One broken check in one run is an [Occurrence]. It has a [Symptom], which says what went wrong,
// and provocations, which say what brought that about. Neither holds a line number, a generated
// name or a seed, so both survive edits to the controller. A [Finding] gathers the occurrences
// of one cause, and an [Accepted] file lists those that the user has chosen to live with.
package findings
