// Package engine gives the verdict on a scenario. [Explore] is its entry point: it takes a
// [Spec] and returns a [Result], and knows nothing of tests or of the command line. [Catalogue] and
// [NewFuzzer] take the same spec for other kinds of verdict, and [Serve] and [Merge] serve workers and shards.
// Package scenarios and the command are thin adapters over it.
//
// The work is done by the packages below it. The scheduler makes runs, the checks judge their
// traces, the search chooses the runs and gathers the findings, and the report puts those into words.
package engine
