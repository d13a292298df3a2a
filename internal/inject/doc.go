// Package inject is the one implementation of faults, under package faults and
// the scheduler alike.
//
// A [Call] describes a request, a [Fault] is something that goes wrong with
// one, and a [Rule] says which calls get a fault and when. An [Injector] holds
// rules and their counts. Each adapter (client, fake clientset, transport,
// proxy, point) turns its own kind of request into a Call and an exchange, and
// knows nothing of any particular fault.
//
// Time comes from package time and randomness from a rule's seed, so all of it
// but the proxy works in a testing/synctest bubble.
package inject
