// Package manual has only tests. They hold the Go code of the README and of docs, run it,
// and check that the pages show it unchanged.
package manual
