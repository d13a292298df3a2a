// Package search explores a scenario's schedules and faults, and shrinks each distinct failure.
//
// It runs the references, then the saved plans, then the probes, then each single fault at each
// call and each step at each point, and then seeded mixes. Each of those is a [Task], which any
// process can carry out. One process takes their reports in a fixed order and gathers the findings,
// so the number of processes changes nothing but the time.
package search
