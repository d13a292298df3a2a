// Package apiserver is a Kubernetes API server that lives in memory.
//
// It has two doors. [Server.Handler] and [Server.Transport] speak HTTP, and
// [Server.Client] passes Go objects without serialising them. A door only turns
// a call into a request and the resulting record into an answer: authorisation,
// defaulting, admission, validation and storage lie on one path behind both.
//
// A server leaves no goroutine running, and takes all its randomness from
// [Options.Seed] and its time from [time.Now], so it can run inside a
// testing/synctest bubble and behave the same way each time.
package apiserver
