// Package trace describes runs: the [Plan] that decides one, the [Run] that
// records what happened in it, and the replay [File] that stores a plan.
//
// It holds data only. The scheduler writes a Run, the checks and the reports
// read it, and the search and the shrinker edit plans.
package trace
