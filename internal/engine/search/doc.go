// Package search explores a scenario's schedules and faults, and shrinks the first failure.
//
// It runs the references, then the saved plans, then the probes, then each single
// fault at each call and each step at each point, and then seeded mixes.
package search
