// Package backend opens a cluster by name, for fixtures and scenarios alike.
//
// The in-memory cluster and controller-runtime's fake client are built in. The
// others call [Register] when their package is imported, as SQL drivers do, so
// that only those who use them compile them.
package backend
