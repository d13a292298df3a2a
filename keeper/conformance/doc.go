// Package conformance checks an implementation of the syncer, the claimer or the
// tracker against the keeper's contract, pitfall by pitfall.
//
// Each suite takes a client and a small adapter, forces the trigger of each
// pitfall with package faults, and returns a [Failure] for each that the
// implementation has:
//
//	if err := conformance.Syncer(t.Context(), cluster.Client(), adapter); err != nil {
//		t.Fatal(err)
//	}
//
// The client must not cache, and its scheme must hold client-go's types. Any
// cluster will do: the in-memory one, envtest or a real one. A suite creates
// namespaces and CRDs whose names start with "conformance-", and deletes them.
//
// Adapters speak in the keeper's own types, and translate them. To leave out a
// pitfall of a feature that the implementation lacks, pass its name.
//
// This package is for tests. No other package of the keeper imports it.
package conformance
