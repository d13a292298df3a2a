// Package checks applies the built-in checks to the record of a run.
//
// Some checks hold for any run by itself. The others compare each of its rests
// with what fault-free reference runs agree on at that point of the scenario.
// Objects are paired across runs by name where the name is the same in every run,
// and otherwise by owner, kind and labels.
package checks
