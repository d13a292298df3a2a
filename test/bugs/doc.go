// Package bugs re-creates public controller bugs, each buggy and fixed, to measure
// exploration: it must find every bug from plain user steps, and accuse no fix.
//
// Each is reduced to its mechanism from the report that its name gives. The
// controllers live in the package's test files, since they are the tests' subjects.
package bugs
