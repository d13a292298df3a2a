// Package scenarios runs an unmodified controller through a story, and searches
// for the schedules and faults that break it.
//
// A [Scenario] names a cluster, the controller's own SetupWithManager, and the
// steps that a user takes. [Scenario.Run] plays them once. [Scenario.Explore] plays
// them hundreds of times on a virtual clock, with late caches, conflicts, lost
// replies, crashes, and steps that land in the middle of a reconcile. Built-in checks
// judge each run, so a scenario needs no assertion. A failure is shrunk to a few
// lines and saved under testdata, from where it replays exactly.
//
// Runs share process-wide state in the Kubernetes libraries, so they take turns,
// also under t.Parallel. A long search uses more cores through copies of the test
// binary: see [Search.Processes].
package scenarios
